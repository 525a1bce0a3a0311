"""AVI, MP4 and other video, which states no pixel size."""

from pathlib import Path

import av
import numpy as np

from anatomykit.image.cine import Cine, grey_frames, stacked
from anatomykit.image.limits import check_size


def read(path: Path) -> Cine:
    with path.open("rb") as file, av.open(file, "r") as container:
        stream = container.streams.video[0]
        count = sum(1 for packet in container.demux(stream) if packet.size and not packet.is_discard)
        check_size(path, (count, stream.codec_context.height, stream.codec_context.width), 1)
        container.seek(0)
        seconds: list[float | None] = []

        def picture(frame: av.VideoFrame) -> np.ndarray:
            seconds.append(frame.time)
            return frame.to_ndarray(format="rgb24")

        frames = stacked(grey_frames(map(picture, container.decode(stream))), count)
        aspect = float(stream.codec_context.sample_aspect_ratio or 1)
    times = np.sort(np.array(seconds, float))
    return Cine.of_frames(frames, (1, 1 / aspect), times - times[0] if (np.diff(times) > 0).all() else None, str(path))
