"""The documented names, parameters and flags of release 0.1.0. Add to these lists; never remove.

Only public modules are imported, so moving an internal one changes nothing here.
"""

import importlib
import inspect
import re
import subprocess
import sys
from functools import reduce
from inspect import Parameter

import numpy as np
import pytest

import lucilite
from lucilite.interpreter import OpResolverType

NAMES = {
    "lucilite": """
        Interpreter run_op Limits Observer OperatorEvent ModelBuilder load_model save_model
        serialize_model Kernel Operand register KernelError validate compare inspect conform
        assert_conforms bench LuciliteError ModelError UsageError StateError OperatorError
        DelegateError LimitError DeviceError ModelWarning DeviceWarning conformance_tests
        edit diff export""",
    "lucilite.interpreter": """
        Interpreter InterpreterWithCustomOps SignatureRunner OpResolverType Delegate
        load_delegate""",
    "lucilite.models": "Model Subgraph Operator Tensor Signature Quantization ElementType",
}

# From here on, a name is relative to `lucilite`. Methods are under PARAMETERS.
MEMBERS = {
    "Interpreter": "backend device model experimental_compress_quantization_zero_points",
    "Limits": "memory rank tensors operators subgraphs nesting timeout",
    "OperatorEvent": "subgraph index name backend inputs outputs",
    "Kernel": "types typed_input options is_pure differences output configure execute lower",
    "Operand": """
        shape type quantization scale zero_point value is_sparse rank size require_rank
        require_type require_shape require_value""",
    "interpreter.OpResolverType": "AUTO BUILTIN BUILTIN_REF BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "models.Model": "subgraphs signatures metadata files description",
    "models.Subgraph": "tensors operators inputs outputs name",
    "models.Operator": "name inputs outputs options is_custom custom_options intermediates version",
    "models.Tensor": "name type shape data quantization shape_signature is_variable",
    "models.Signature": "key subgraph inputs outputs",
    "models.Quantization": "scales zero_points axis",
    "models.ElementType": """
        FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128
        UINT64 RESOURCE VARIANT UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2""",
}

MODEL_OPTIONS = "signature=None, backend='auto', num_threads=1, arithmetic='litert', kernels=None"
CONFORM = """*operators, backends=(), kernels=None, command=None, arithmetic='litert',
    num_threads=1, timeout=60.0, seed=0, rounds=1, large=False, types=(), only=(), skip=(),
    export=None, junit=None, supports=None, tolerance=0, models=None, shapes=()"""
PARAMETERS = {
    "Interpreter": """
        model_path=None, model_content=None, experimental_delegates=None, num_threads=None,
        experimental_op_resolver_type=AUTO, experimental_preserve_all_tensors=False,
        experimental_disable_delegate_clustering=False,
        experimental_default_delegate_latest_features=False,
        experimental_compress_quantization_zero_points=False,
        experimental_disable_delegate_node_fusion=False,
        experimental_force_delegate_node_profiling=False,
        *, backend='auto', arithmetic='litert', observers=(), kernels=None, limits=None""",
    "Interpreter.run": "self, /, *inputs, **named_inputs",
    "Interpreter.allocate_tensors": "self",
    "Interpreter.resize_tensor_input": "self, input_index, tensor_size, strict=False",
    "Interpreter.set_tensor": "self, tensor_index, value",
    "Interpreter.invoke": "self",
    "Interpreter.get_tensor": "self, tensor_index, subgraph_index=0",
    "Interpreter.tensor": "self, tensor_index",
    "Interpreter.reset_all_variables": "self",
    "Interpreter.num_subgraphs": "self",
    "Interpreter.get_input_details": "self",
    "Interpreter.get_output_details": "self",
    "Interpreter.get_tensor_details": "self, subgraph_index=0",
    "Interpreter.get_signature_list": "self",
    "Interpreter.get_signature_runner": "self, signature_key=None",
    "Interpreter.get_plan": "self",
    "Interpreter._get_tensor_details": "self, tensor_index, subgraph_index=0",
    "Interpreter._get_op_details": "self, op_index",
    "Interpreter._get_ops_details": "self",
    "Interpreter._get_full_signature_list": "self",
    "interpreter.InterpreterWithCustomOps": "custom_op_registerers=None, **arguments",
    "interpreter.SignatureRunner": "interpreter=None, signature_key=None",
    "interpreter.SignatureRunner.__call__": "self, /, **inputs",
    "interpreter.SignatureRunner.get_input_details": "self",
    "interpreter.SignatureRunner.get_output_details": "self",
    "interpreter.Delegate": "library, options=None",
    "interpreter.load_delegate": "library, options=None",
    "run_op": """
        operator, /, *inputs, backend='auto', num_threads=1, arithmetic='litert',
        quantization=None, output_quantization=None, output_dtype=None, **options""",
    "Limits": """
        *, memory=2**33, rank=16, tensors=1_000_000, operators=500_000, subgraphs=50_000,
        nesting=32, timeout=None""",
    "Observer.before": "self, event",
    "Observer.after": "self, event",
    "ModelBuilder": "",
    "ModelBuilder.input": "self, shape, dtype=float32, quantization=None, name=''",
    "ModelBuilder.constant": "self, values, dtype=None, quantization=None, name=''",
    "ModelBuilder.tensor": "self, shape=None, dtype=float32, quantization=None, name=''",
    "ModelBuilder.op": """
        self, name, /, *inputs, shape=None, dtype=None, quantization=None, **options""",
    "ModelBuilder.add_operator": "self, name, inputs, outputs, /, **options",
    "ModelBuilder.add_tensor": "self, tensor",
    "ModelBuilder.add_subgraph": "self, model",
    "ModelBuilder.build": "self, *outputs, signature=None",
    "models.Tensor": """
        name, type, shape=(), data=None, quantization=None, shape_signature=None,
        is_variable=False""",
    "load_model": "source, limits=None",
    "save_model": "model, path",
    "serialize_model": "model",
    "register": "*names",
    "validate": f"""
        model, *samples, against='litert', calls=None, seed=0, html=None, reproducer=None,
        shapes=(), {MODEL_OPTIONS}""",
    "compare": f"""
        float_model, quantized_model, *samples, min_snr=10.0, seed=0, shapes=(), {MODEL_OPTIONS}""",
    "inspect": f"model, *, emit=None, shapes=(), {MODEL_OPTIONS}",
    "bench": f"model, shapes=(), *, against=(), seconds=1.0, {MODEL_OPTIONS}",
    "conform": CONFORM,
    "assert_conforms": CONFORM,
}

BASES = {
    "ModelError": [ValueError],
    "UsageError": [ValueError],
    "StateError": [RuntimeError, ValueError],
    "OperatorError": [RuntimeError, ValueError],
    "DelegateError": [OSError, ValueError],
    "DeviceError": [],
    "KernelError": [],
    "LimitError": [],
}

# A flag, and after each colon a value that it takes.
EVERY_COMMAND = """
    --json --backend:auto:cpu:gpu:reference --threads --arithmetic:litert:micro --kernels
    --timeout --max-memory --max-rank --max-tensors --max-operators --max-subgraphs --max-nesting"""
MODEL_FLAGS = "--signature --shape"
INPUT_FLAGS = "--random --zeros --seed --range --rate --integers:stored:real --columns --decimal"
FLAGS = {
    "run": f"""
        {MODEL_FLAGS} {INPUT_FLAGS} -o --output --dump --select --dequantize --labels --top
        --threshold --output-range --format:npy:npz:json:csv:bin:png:jpg:jpeg:bmp:webp --resume
        -j --jobs --scheduler""",
    "inspect": f"{MODEL_FLAGS} --emit",
    "bench": f"{MODEL_FLAGS} --against:litert:openvino --seconds",
    "validate": f"{MODEL_FLAGS} {INPUT_FLAGS} --against --calls --html --reproducer",
    "compare": f"{MODEL_FLAGS} {INPUT_FLAGS} --min-snr",
    "conform": """
        --command --seed --rounds --large --type --only --skip --export --from --shape --supports
        --tolerance --junit""",
}


def find(name):
    return reduce(getattr, name.split("."), lucilite)


def parse(parameters):
    constants = {"AUTO": OpResolverType.AUTO, "float32": np.float32}
    return eval(f"(lambda {parameters}: None)", constants)


def breaks(released, current):
    """The names of the parameters through which a call to `released` could fail on `current`."""
    old, new = (inspect.signature(each).parameters for each in (released, current))
    in_order, kinds = list(new.values()), {each.kind for each in new.values()}
    broken, matched = [], set()
    for position, was in enumerate(old.values()):
        if was.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            is_kept = was.kind in kinds
        elif was.kind is Parameter.KEYWORD_ONLY and was.name not in new:
            is_kept = Parameter.VAR_KEYWORD in kinds  # It is passed on.
        elif was.kind is Parameter.KEYWORD_ONLY:
            is_kept = new[was.name].default == was.default
        elif is_kept := position < len(in_order):
            now = in_order[position]
            matched.add(now.name)
            is_named_alike = (now.name, now.kind) == (was.name, was.kind)
            is_kept = is_named_alike or max(was.kind, now.kind) is Parameter.POSITIONAL_ONLY
            is_kept &= was.default is Parameter.empty or now.default == was.default
        if not is_kept:
            broken.append(was.name)
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    required = (x.name for x in in_order if x.default is Parameter.empty and x.kind not in variadic)
    return broken + [name for name in required if name not in matched]


@pytest.mark.parametrize("module", NAMES)
def test_a_module_has_its_names(module):
    imported = importlib.import_module(module)
    assert [name for name in NAMES[module].split() if not hasattr(imported, name)] == []
    assert set(NAMES[module].split()) <= set(imported.__all__)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_class_has_its_members(name):
    fields = (field for base in find(name).__mro__ for field in inspect.get_annotations(base))
    assert set(MEMBERS[name].split()) <= {*dir(find(name)), *fields}


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_function_has_its_parameters(name):
    assert breaks(parse(PARAMETERS[name]), find(name)) == []


@pytest.mark.parametrize(
    ("current", "broken"),
    [
        ("a, b=1, d=3, *, c=2, e=4", []),
        ("a, *, c=2", ["b"]),
        ("a, b=1", ["c"]),
        ("x, b=1, *, c=2", ["a"]),
        ("b=1, a=0, *, c=2", ["a", "b"]),
        ("a, b=0, *, c=0", ["b", "c"]),
        ("a, b=1, *, c=2, d", ["d"]),
    ],
)
def test_a_change_of_parameters_is_noticed(current, broken):
    assert breaks(parse("a, b=1, *, c=2"), parse(current)) == broken


@pytest.mark.parametrize("name", BASES)
def test_an_error_has_its_bases(name):
    assert {lucilite.LuciliteError, *BASES[name]} <= set(find(name).__mro__)


def test_a_kernel_can_keep_state_and_a_plan_is_of_triples():
    class Counter(lucilite.Kernel):
        is_pure = False

        def execute(self, x):
            resources = self.context.resources
            resources[self.place] = resources.get(self.place, 0) + self.options["step"]
            return x + resources[self.place]

    builder = lucilite.ModelBuilder()
    model = builder.build(builder.op("Count", builder.input([1]), step=2))
    interpreter = lucilite.Interpreter(model, kernels={"Count": Counter})
    assert [interpreter.run([0])[0].item() for _ in range(2)] == [2, 4]
    (entry,) = interpreter.get_plan()
    assert entry == (entry.operator, entry.name, entry.backend) == (0, "Count", "reference")


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags(command):
    text = subprocess.check_output([sys.executable, "-m", "lucilite", command, "--help"], text=True)
    headings = "\n".join(re.findall(r"^  (-\S+(?: \S+)*)", text, re.MULTILINE))
    listed = dict(re.findall(r"(?:^|, )(-[\w-]+)(?: \{(.*?)\})?", headings, re.MULTILINE))
    for flag, *values in (each.split(":") for each in f"{EVERY_COMMAND} {FLAGS[command]}".split()):
        assert flag in listed
        assert set(values) <= set(listed[flag].split(",")), flag
