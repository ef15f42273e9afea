"""The bundled 3x upscaler, its sample picture, and the scripts that make them."""
