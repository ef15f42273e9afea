"""What users write, for either library. Run as a script, this file runs them all on LiteRT.

Each script takes the library's interpreter module and a folder of models, and returns what it saw.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

X = np.float32([[1, -2, 3]])
SCRIPTS = {}


def script(function):
    SCRIPTS[function.__name__] = function
    return function


def opened(lite, path, **arguments):
    resolver = lite.OpResolverType.BUILTIN_REF
    return lite.Interpreter(str(path), experimental_op_resolver_type=resolver, **arguments)


def allocated(lite, path, **arguments):
    interpreter = opened(lite, path, **arguments)
    interpreter.allocate_tensors()
    return interpreter


def called(interpreter, *inputs):
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def described(interpreter):
    return (
        [interpreter.get_tensor_details(index) for index in range(interpreter.num_subgraphs())],
        interpreter.get_input_details(),
        interpreter.get_output_details(),
        interpreter.get_signature_list(),
        interpreter._get_full_signature_list(),
        interpreter._get_ops_details(),
    )


# The tensors of "plain" are 0: x, 1: a constant, 2: their sum, 3: its RELU.


@script
def every_argument_by_position(lite, folder):
    content, resolver = (folder / "plain").read_bytes(), lite.OpResolverType.BUILTIN_REF
    interpreter = lite.Interpreter(
        None, content, [], 2, resolver, True, True, True, True, True, False
    )
    interpreter.allocate_tensors()
    outputs = called(interpreter, X), interpreter.get_tensor(2)
    return outputs, interpreter.experimental_compress_quantization_zero_points


@script
def the_subclass_and_the_resolvers(lite, folder):
    interpreter = lite.InterpreterWithCustomOps(model_path=folder / "plain")
    interpreter.allocate_tensors()
    return called(interpreter, X), [(each.name, each.value) for each in lite.OpResolverType]


@script
def details_of_every_kind(lite, folder):
    return [described(opened(lite, folder / name)) for name in ("plain", "kinds", "signatures")]


@script
def compressed_zero_points(lite, folder):
    compress = {"experimental_compress_quantization_zero_points": True}
    return opened(lite, folder / "kinds", **compress).get_tensor_details()


@script
def resizing(lite, folder):
    interpreter, seen = allocated(lite, folder / "plain"), []
    for batch in (4, 2):
        interpreter.resize_tensor_input(np.int32(0), np.array([batch, 3.0]), strict=True)
        seen.append(described(interpreter))
        interpreter.allocate_tensors()
        seen.append((described(interpreter), called(interpreter, X.repeat(batch, 0))))
    return seen


@script
def resizing_the_output_too(lite, folder):
    interpreter = opened(lite, folder / "plain")
    interpreter.resize_tensor_input(0, [2, 3])
    interpreter.resize_tensor_input(3, [2, 3])
    interpreter.allocate_tensors()
    return called(interpreter, X.repeat(2, 0))


@script
def views_and_copies(lite, folder):
    interpreter = allocated(lite, folder / "plain")
    x, y = interpreter.tensor(0), interpreter.tensor(3)
    x()[...] = X
    interpreter.invoke()
    interpreter.get_tensor(3)[...] = 99
    interpreter.allocate_tensors()
    return y().copy(), interpreter.get_tensor(0), called(interpreter, X.repeat(2, 1)[:, ::2])


@script
def setting_other_tensors(lite, folder):
    content = bytes(bytearray((folder / "plain").read_bytes()))  # LiteRT writes into it.
    resolver = lite.OpResolverType.BUILTIN_REF
    interpreter = lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    constant = interpreter.get_tensor(1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(2, X)
    interpreter.set_tensor(3, X)
    output = interpreter.get_tensor(3)
    interpreter.set_tensor(0, X)
    interpreter.set_tensor(1, -constant)
    interpreter.invoke()
    return constant, output, interpreter.get_tensor(1), interpreter.get_tensor(3)


@script
def variable_tensors(lite, folder):
    interpreter = allocated(lite, folder / "state")
    interpreter.set_tensor(1, 2 * X)
    seen = [called(interpreter, X)]
    interpreter.reset_all_variables()
    seen.append(called(interpreter, X))
    interpreter.set_tensor(1, 2 * X)
    for resized in ([0], [0, 1]):
        for index in resized:
            interpreter.resize_tensor_input(index, [2, 3])
        interpreter.allocate_tensors()
        seen.append((interpreter.get_tensor(1), called(interpreter, X.repeat(2, 0))))
    return seen


@script
def scalars_and_strings(lite, folder):
    interpreter = allocated(lite, folder / "passthrough")
    texts = [np.array(["é", "b"]), np.array([b"a", b""]), np.array([b"\0x", b"y"], object)]
    return [called(interpreter, np.float32(2), each) for each in texts]


@script
def signature_runners(lite, folder):
    interpreter = opened(lite, folder / "signatures")
    seen = []
    for runner in (
        interpreter.get_signature_runner("add"),
        lite.SignatureRunner(interpreter, "mul"),
    ):
        outputs = runner(b=X.repeat(2, 0), a=X)
        seen.append((outputs, runner.get_input_details(), runner.get_output_details()))
    only = opened(lite, folder / "plain").get_signature_runner()
    return seen, interpreter.get_tensor(2, 1), interpreter.get_input_details(), only(x=X)


def _plain(lite, folder):
    return allocated(lite, folder / "plain")


def _resized(lite, folder, shape=(2, 3)):
    interpreter = _plain(lite, folder)
    interpreter.resize_tensor_input(0, shape)
    return interpreter


def _runner(lite, folder):
    return opened(lite, folder / "signatures").get_signature_runner("add")


# For each way to start, the everyday mistakes that can follow.
MISTAKES = {
    lambda lite, folder: (lite, folder): {
        "missing file": lambda given: opened(given[0], given[1] / "absent"),
        "directory": lambda given: opened(*given),
        "not a model": lambda given: given[0].Interpreter(model_content=b"just some text"),
        "truncated": lambda given: opened(given[0], given[1] / "truncated"),
        "no model": lambda given: given[0].Interpreter(),
        "two models": lambda given: opened(given[0], given[1] / "plain", model_content=b"x"),
        "0 threads": lambda given: opened(given[0], given[1] / "plain", num_threads=0),
        "-1 threads": lambda given: opened(given[0], given[1] / "plain", num_threads=-1),
        "2.0 threads": lambda given: opened(given[0], given[1] / "plain", num_threads=2.0),
        "int resolver": lambda given: given[0].Interpreter(given[1] / "plain", None, None, 1, 2),
        "missing delegate": lambda given: given[0].load_delegate(str(given[1] / "absent.so")),
    },
    lambda lite, folder: opened(lite, folder / "plain"): {
        "set before allocate": lambda it: it.set_tensor(0, X),
        "get before allocate": lambda it: it.get_tensor(3),
        "view before allocate": lambda it: it.tensor(0)(),
        "invoke before allocate": lambda it: it.invoke(),
    },
    _plain: {
        "float64": lambda it: it.set_tensor(0, X.astype(float)),
        "list of floats": lambda it: it.set_tensor(0, X.tolist()),
        "wrong rank": lambda it: it.set_tensor(0, X[0]),
        "wrong size": lambda it: it.set_tensor(0, X[:, :1]),
        "set bad index": lambda it: it.set_tensor(9, X),
        "get bad index": lambda it: it.get_tensor(9),
        "negative index": lambda it: it.get_tensor(-1),
        "name as index": lambda it: it.set_tensor("x", X),
        "bad subgraph": lambda it: it.get_tensor_details(1),
        "strict fixed axis": lambda it: it.resize_tensor_input(0, [1, 4], strict=True),
        "strict other rank": lambda it: it.resize_tensor_input(0, [3], strict=True),
        "resize bad index": lambda it: it.resize_tensor_input(9, [1]),
        "resize constant": lambda it: it.resize_tensor_input(1, [1]),
        "None in a shape": lambda it: it.resize_tensor_input(0, [None, 3]),
        "wrong key": lambda it: it.get_signature_runner("other"),
    },
    _resized: {
        "set after resize": lambda it: it.set_tensor(0, X.repeat(2, 0)),
        "invoke after resize": lambda it: it.invoke(),
    },
    lambda lite, folder: _resized(lite, folder, (1, 4)): {
        "shape conflict": lambda it: it.allocate_tensors(),
    },
    lambda lite, folder: opened(lite, folder / "custom"): {
        "unknown operator": lambda it: (it.allocate_tensors(), it.invoke()),
        "no signature": lambda it: it.get_signature_runner(),
    },
    _runner: {
        "wrong name": lambda runner: runner(a=X, c=X),
        "too few": lambda runner: runner(a=X),
        "wrong dtype": lambda runner: runner(a=X, b=X.astype(int)),
        "positional": lambda runner: runner(X, X),
        "conflict in a runner": lambda runner: runner(a=X, b=X[:, :2]),
    },
}


def errors(lite, folder):
    """For each mistake, the built-in classes of what it raises, narrowest first."""
    raised = {}
    for start, mistakes in MISTAKES.items():
        for name, mistake in mistakes.items():
            subject, raised[name] = start(lite, folder), []
            try:
                mistake(subject)
            except Exception as error:
                raised[name] = [
                    each for each in type(error).__mro__ if each.__module__ == "builtins"
                ]
    return raised


if __name__ == "__main__":
    from ai_edge_litert import interpreter as litert

    models, answer = Path(sys.argv[1]), Path(sys.argv[2])
    if len(sys.argv) > 3:
        results = {name: described(opened(litert, models / name)) for name in sys.argv[3:]}
    else:
        results = {name: each(litert, models) for name, each in SCRIPTS.items()}
        results["errors"] = errors(litert, models)
    answer.write_bytes(pickle.dumps(results))
