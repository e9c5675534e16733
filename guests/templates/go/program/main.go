// Copies standard input to standard output, in capitals.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	if _, err := io.Copy(shouter{os.Stdout}, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "my-addon:", err)
		os.Exit(1)
	}
}

type shouter struct{ output io.Writer }

func (s shouter) Write(bytes []byte) (int, error) {
	loud := make([]byte, len(bytes))
	for i, b := range bytes {
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		loud[i] = b
	}
	return s.output.Write(loud)
}
