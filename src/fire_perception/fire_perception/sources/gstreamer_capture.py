"""The process that runs a GStreamer pipeline. Its standard input is a socket, on which it is sent
the pipeline, and sends back stamped pictures.
"""

import os
import pickle
import socket
import threading
import time

import cv2

# A pipeline that is still running gets this long to give its camera back in good order.
RELEASE_S = 2.0


def main() -> None:
    link = socket.socket(fileno=0)
    stream = link.makefile("rwb")
    pipeline = pickle.load(stream)
    threading.Thread(target=_end_once_closed, args=(link,), daemon=True).start()
    capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER)
    try:
        while (pixels := capture.read()[1]) is not None:
            pickle.dump((time.monotonic_ns(), pixels), stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()
    finally:
        capture.release()


def _end_once_closed(link: socket.socket) -> None:
    """Or a stalled pipeline would keep the camera from the node that follows a killed one."""
    try:
        link.recv(1)
    finally:
        time.sleep(RELEASE_S)
        os._exit(1)


if __name__ == "__main__":
    main()
