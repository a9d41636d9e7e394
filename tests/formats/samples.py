"""Small scenes and calibrations, for the tests and as seeds for fuzzing."""

import base64
import json
from pathlib import Path

import numpy as np

from tests.formats.writers import picture

# The face of the example person1 on a 3 mm grid, in metres, red above y = 0 and blue below. It was encoded by
# glTF Transform with Google's Draco, and by gltfpack with `-cc` and with `-cc -vpf -vtf -ce khr`.
ENCODED = Path(__file__).with_name("encoded")
CORNER = np.eye(3)
RED, BLUE = [255, 0, 0], [0, 0, 255]
TEXTURE = picture(np.array([[RED, RED], [BLUE, BLUE]], np.uint8))


def gltf(arrays, **tree):
    """Each array is a buffer, a view and an accessor of its own."""
    kinds = {"f": 5126, "u": 5123}
    widths = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
    accessors = [
        {"bufferView": n, "componentType": kinds[a.dtype.kind], "count": len(a), "type": widths[a.shape[1]]}
        for n, a in enumerate(arrays)
    ]
    return json.dumps(
        {
            "buffers": [{"uri": "data:;base64," + base64.b64encode(a.tobytes()).decode()} for a in arrays],
            "bufferViews": [{"buffer": n, "byteLength": a.nbytes} for n, a in enumerate(arrays)],
            "accessors": accessors + tree.pop("accessors", []),
            **tree,
        }
    )


def morphing_gltf(node):
    arrays = [CORNER.astype("f4"), np.ones((3, 3), "f4"), np.array([[2]], "u2"), np.array([[0, 0, 8]], "f4")]
    sparse = {"count": 1, "indices": {"bufferView": 2, "componentType": 5123}, "values": {"bufferView": 3}}
    primitive = {"attributes": {"POSITION": 0}, "targets": [{"POSITION": 1}, {"POSITION": 4}]}
    return gltf(
        arrays,
        accessors=[{"componentType": 5126, "count": 3, "type": "VEC3", "sparse": sparse}],
        meshes=[{"weights": [2, 0.5], "primitives": [primitive]}],
        nodes=[{"mesh": 0, **node}],
    )


def skinned_gltf():
    binds = np.stack([np.eye(4).ravel()] * 2)
    binds[1, 12] = -1
    weights = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0.5, 0.5, 0, 0]], "f4")
    return gltf(
        [CORNER.astype("f4"), np.array([[0, 1, 0, 0]] * 3, "u2"), weights, binds.astype("f4")],
        meshes=[{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}}]}],
        nodes=[{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, {"children": [2]}, {"translation": [1, 0, 4]}],
        skins=[{"joints": [1, 2], "inverseBindMatrices": 3}],
    )


VRML_SCENE = """#VRML V2.0 utf8
PROTO Note [ field SFString text "}" ] { WorldInfo { title IS text } }
Note { text "scan #1, [first]" }
Transform { translation 1 2 3 rotation 0 0 2 1.5707963 center 1 0 0 children [
  Transform { scale 2 1 1 scaleOrientation 0 0 1 0.7853982 children DEF corner Shape {
    appearance Appearance { texture ImageTexture { url [ "gone.png", "scan #1, skin.png" ] } }
    geometry IndexedFaceSet { solid FALSE coordIndex [ 0, 1, 2, -1 ]
      texCoord TextureCoordinate { point [ 0.1 0.9, 0.1 0.1, 0.9 0.9 ] }
      coord Coordinate { point [ 1 0 0, # a comment ]
        0 1 0, 0 0 1 ] } } } } ] }
Switch { whichChoice -1 choice [ USE corner ] }
ROUTE a.b TO c.d
"""


APP_EXPORT = {
    "__MACOSX/._Face.obj": b"\0",
    "Export/README.txt": "1 2 3\n",
    "Export/Face.stl": "the same scan again",
    "Export/Face.OBJ": "mtllib face.mtl\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0.1 0.9\nvt 0.1 0.1\nf 1/1 2/2 3/1\n",
    "Export/face.mtl": "newmtl skin\nmap_Kd textures\\Skin.png\n",
    "Export/textures/skin.png": TEXTURE,
}


FLAT = {"width": 640, "height": 480, "fx": 580, "fy": 581, "cx": 310.5, "cy": 242.5}
K, D = [580, 0, 310.5, 0, 581, 242.5, 0, 0, 1], [-0.33, 0.1, 0.002, -0.003, 0.01]
RATIONAL = [0.436, 0.068, 1e-4, -2e-4, 0.004, 0.773, 0.148, 0.020]
ROS_YAML = f"""image_width: 640
image_height: 480
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: {K}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {D}
"""
VIEWER = (
    "Frame Info: \nType,Depth\nFormat,Z16\nFrame Number,7\nResolution x,640\nResolution y,480\n"
    "Bytes per pixel,2\n\nIntrinsic:,\nFx,580.0\nFy,581.0\nPPx,310.5\nPPy,242.5\nDistorsion,Brown Conrady\n"
)


def _kinect_camera(location, fy):
    k1, k2, p1, p2, k3, k4, k5, k6 = RATIONAL
    values = [0.5, 0.5, 0.5, fy, k1, k2, k3, k4, k5, k6, 0, 0, p2, p1]
    lens = {"ModelParameters": values, "ModelType": "CALIBRATION_LensDistortionModelBrownConrady"}
    return {"Location": f"CALIBRATION_CameraLocation{location}", "Intrinsics": lens}


KINECT = {"CalibrationInformation": {"Cameras": [_kinect_camera("D0", 0.5), _kinect_camera("PV0", 2 / 3)]}}
