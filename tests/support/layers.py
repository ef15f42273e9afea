from lucilite.interpreter.conformance.cases.layers import *  # noqa: F403
