module example.com/my-addon

go 1.21
