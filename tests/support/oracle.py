"""The one LiteRT child process that all tests share."""

from lucilite.interpreter.validation.oracle import Oracle

litert = Oracle()
