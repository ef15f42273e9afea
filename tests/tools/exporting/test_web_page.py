"""The example page, in Chromium."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lucilite import Interpreter, export
from tests.tools.exporting.samples import DEMO
from tests.tools.exporting.systems import tool

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[3] / "examples" / "upscale" / "index.html"
SITE = "http://localhost/"  # Playwright answers its requests from a folder.
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_dropped_image_is_upscaled_as_the_interpreter_would(browser, tmp_path):
    tool("zig")
    files = export(DEMO, tmp_path, name="upscale", target="wasm", shapes=[(None, (1, 136, 136, 3))])
    assert sum(x.stat().st_size for x in files.files) < Path(DEMO).stat().st_size + 100_000
    shutil.copy(PAGE, tmp_path)
    page = browser.new_page()
    page.route("**/*", lambda x: x.fulfill(path=tmp_path / x.request.url.removeprefix(SITE)))
    page.goto(f"{SITE}index.html")

    page.evaluate(DROP, ["<b>notes.txt", list(b"text")])
    page.get_by_text("Cannot upscale <b>notes.txt.").wait_for()

    picture, file = Image.open(Path(DEMO).with_name("sample.png")).resize((280, 150)), io.BytesIO()
    picture.convert("RGB").save(file, "png")
    page.evaluate(DROP, ["sample.png", list(file.getvalue())])
    with page.expect_download() as download:
        page.get_by_text("Save it").click()
    assert page.get_by_role("status").inner_text() == "From 280 x 150 to 840 x 450."

    interpreter, pixels = Interpreter(DEMO), np.asarray(Image.open(file)).astype(int)
    scale, zero_point = interpreter.get_output_details()[0]["quantization"]
    (large,) = interpreter.run((pixels[None] - 128).astype(np.int8))
    expected = np.rint((large[0].astype(float) - zero_point) * scale * 255).clip(0, 255)
    np.testing.assert_array_equal(Image.open(download.value.path()).convert("RGB"), expected)
