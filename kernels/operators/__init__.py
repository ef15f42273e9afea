"""The kernels: one module for each operator or family. The registry imports them as needed."""
