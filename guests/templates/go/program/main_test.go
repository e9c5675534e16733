package main

import (
	"strings"
	"testing"
)

func TestItShouts(t *testing.T) {
	var output strings.Builder
	if _, err := (shouter{&output}).Write([]byte("tea\n")); err != nil || output.String() != "TEA\n" {
		t.Fatalf("got %q, %v", output.String(), err)
	}
}
