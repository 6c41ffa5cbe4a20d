"""Small synthetic videos for the media tests."""

from fractions import Fraction

import av
import numpy as np

COLORS = np.uint8([[200, 40, 40], [40, 180, 60], [50, 70, 200], [224, 172, 140]])
SAMPLE_RATE = 48_000


def make_chart(height=32, width=48):
    return COLORS[2 * (np.arange(height)[:, None] >= height // 2) + (np.arange(width) >= width // 2)]


def sample_quadrants(image):
    return np.array([image[len(image) * y // 4, image.shape[1] * x // 4] for y in (1, 3) for x in (1, 3)], int)


def write_video(path, frames=None, codec="libx264", audio=(), times_ms=None, container=None, options=None, **tags):
    """Encode `frames` (RGB arrays or PyAV frames) at 25 fps, with a tone for each codec in `audio`."""
    frames = [make_chart()] * 25 if frames is None else frames
    frames = [
        av.VideoFrame.from_ndarray(np.ascontiguousarray(f), "rgb24") if isinstance(f, np.ndarray) else f for f in frames
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=container, container_options=options) as output:
        video = output.add_stream(codec, 25, {"crf": "10"} if codec == "libx264" else {"b": "2M"})
        video.codec_context.height, video.codec_context.width = frames[0].height, frames[0].width
        if times_ms:
            video.codec_context.time_base = Fraction(1, 1000)
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        tracks = [output.add_stream(name, SAMPLE_RATE, layout="stereo") for name in audio]
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = times_ms[index] if times_ms else 40 * index, Fraction(1, 1000)
            output.mux(video.encode(frame))
            samples = (8000 * np.sin((np.arange(1920) + 1920 * index) / 9)).astype(np.int16).repeat(2)
            for track in tracks:
                tone = av.AudioFrame.from_ndarray(samples[None], "s16", "stereo")
                tone.sample_rate, tone.pts = SAMPLE_RATE, 1920 * index
                output.mux(track.encode(tone))
        for stream in (video, *tracks):
            output.mux(stream.encode())
    return path


def read_frames(path, kind="video"):
    with av.open(str(path)) as container:
        return list(container.decode(**{kind: 0}))


def read_audio_bytes(path):
    with av.open(str(path)) as container:
        return b"".join(bytes(packet) for packet in container.demux(audio=0))
