"""Call a model through one of its named entry points."""

from typing import TYPE_CHECKING, Any

from lucilite.interpreter.arguments import as_argument_for
from lucilite.interpreter.details import Details
from lucilite.interpreter.errors import UsageError

if TYPE_CHECKING:
    from lucilite.interpreter.api import Interpreter


class SignatureRunner:
    """Shares its interpreter's tensors and state, as LiteRT's does. Calls take turns."""

    def __init__(
        self, interpreter: "Interpreter | None" = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise UsageError("a SignatureRunner needs an interpreter")
        signatures = {each.key: each for each in interpreter.model.signatures}
        if signature_key is None or signature_key not in signatures:
            raise UsageError(
                f"there is no signature {signature_key!r}; the model has {list(signatures)}"
            )
        self._interpreter = interpreter
        self._signature = signatures[signature_key]

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """The outputs by name. The model is resized to the inputs and allocated as needed."""
        signature, interpreter = self._signature, self._interpreter
        if inputs.keys() != signature.inputs.keys():
            raise UsageError(
                f"signature {signature.key!r} takes {sorted(signature.inputs)}; "
                f"it was given {sorted(inputs)}"
            )
        workspace = interpreter._workspace(signature.subgraph)
        arrays = {
            index: as_argument_for(workspace.tensor(index), inputs[name])
            for name, index in signature.inputs.items()
        }
        with interpreter._runtime.turn.current:
            for index, array in arrays.items():
                workspace.resize(index, array.shape)
            workspace.allocate()
            workspace.fill(arrays)
            workspace.invoke()
            return {
                name: interpreter.get_tensor(index, signature.subgraph)
                for name, index in sorted(signature.outputs.items())
            }

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._signature.outputs)

    def _details(self, tensors: dict[str, int]) -> dict[str, Details]:
        describe, subgraph = self._interpreter._get_tensor_details, self._signature.subgraph
        return {name: describe(index, subgraph) for name, index in sorted(tensors.items())}
