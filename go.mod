module trestle

go 1.26
