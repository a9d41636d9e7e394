"""Putting a trained published method into the package: python -m mien.training.packaging MODEL"""

import sys
import zipfile

from mien.data import PUBLISHED_MODELS
from mien.errors import ModelError
from mien.model.model import Model, load_model
from mien.runtime import archive


def package(model: Model) -> None:
    """Write the model in place of the packaged one of its method, without the face finder."""
    manifest, members = archive.unpack(model.to_bytes())
    finder = load_model().finder.stored()[1]
    if manifest["recipe"] not in PUBLISHED_MODELS or not finder.items() <= members.items():
        raise ModelError(
            f"only {' and '.join(PUBLISHED_MODELS)} are packaged, with the default model's finder"
        )
    own = {name: data for name, data in members.items() if name not in finder}
    PUBLISHED_MODELS[manifest["recipe"]].write_bytes(archive.pack(manifest, own, zipfile.ZIP_DEFLATED))


if __name__ == "__main__":
    package(load_model(sys.argv[1]))
