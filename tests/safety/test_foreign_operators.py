import pytest

from lucilite import Interpreter, ModelBuilder, OperatorError, serialize_model


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("edgetpu-custom-op", "compiled for a Coral Edge TPU"),
        ("ethos-u", "compiled for an Arm Ethos-U"),
        ("FlexErf", r"no kernel for FlexErf\. Flex operators are TensorFlow's own"),
        ("Mine", r"no kernel for Mine\. To supply one"),
    ],
)
def test_an_operator_for_another_runtime_is_named_for_what_it_is(name, message):
    builder = ModelBuilder()
    content = serialize_model(builder.build(builder.op(name, builder.input([1]))))
    with pytest.raises(OperatorError, match=message):
        Interpreter(model_content=content).allocate_tensors()
