module my-addon

go 1.21
