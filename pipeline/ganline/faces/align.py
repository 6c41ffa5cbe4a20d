"""The FFHQ crop: the square that StyleGAN2's face models were trained on."""

import cv2
import numpy as np

from ganline.io.images import resize_image

BLUR_SIGMA = 0.02  # of the square's side, for the area outside the image
FADE_DISTANCE = 0.3  # distance outside the image, in sides, at which the reflection has faded to one color


def compute_face_square(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the square's center, and the vector from there to the middle of its right side."""
    left_eye, right_eye = points[36:42].mean(0), points[42:48].mean(0)
    eyes = (left_eye + right_eye) / 2
    eye_to_eye, eye_to_mouth = right_eye - left_eye, (points[48] + points[54]) / 2 - eyes
    axis = eye_to_eye + np.array([eye_to_mouth[1], -eye_to_mouth[0]])
    half = max(2 * np.hypot(*eye_to_eye), 1.8 * np.hypot(*eye_to_mouth))
    return eyes + 0.1 * eye_to_mouth, axis * half / np.hypot(*axis)


def _blur_padding(square: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Blur the reflected padding, then fade it to the median, so that no second face appears."""
    side = len(square)
    distance = cv2.distanceTransform(outside, cv2.DIST_L2, 3)[..., None] / (FADE_DISTANCE * side)
    result = square.astype(np.float32)
    result += (cv2.GaussianBlur(result, (0, 0), BLUR_SIGMA * side) - result) * np.clip(3 * distance, 0, 1)
    result += (np.median(square, (0, 1)) - result) * np.clip(distance, 0, 1)
    return np.rint(result).astype(np.uint8)


def align_face(pixels: np.ndarray, points: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    """Return the aligned face at size × size, and the side of its square in `pixels`."""
    center, right = compute_face_square(points)
    source_side = round(2 * np.hypot(*right))
    side = max(source_side, size)  # rotate before downscaling, to avoid aliasing
    x, y = right * 2 / side
    rotation = np.array([[x, -y], [y, x]])
    to_source = np.column_stack([rotation, center - rotation.sum(1) * (side - 1) / 2])

    def warp_image(source: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(source, to_source, (side, side), flags=flags, borderMode=border)

    square = resize_image(warp_image(pixels, cv2.INTER_CUBIC, cv2.BORDER_REFLECT_101), size, size)
    inside = warp_image(np.ones(pixels.shape[:2], np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    outside = 1 - cv2.resize(inside, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
    return _blur_padding(square, outside) if outside.any() else square, source_side
