"""`export`: a model as an object file or a WebAssembly module, with its interface."""
