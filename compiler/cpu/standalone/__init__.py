"""Turn a program image into an object file that needs no runtime."""
