"""Drives OHIF in Chromium, and maps what it shows back onto the source's pixels."""

import base64
from pathlib import Path

import cv2
import numpy as np

SCREENSHOTS = Path(__file__).parents[2] / "screenshots"
VIEWPORT = """
  const { cornerstoneViewportService, viewportGridService, segmentationService, displaySetService } = window.services;
  const id = viewportGridService.getActiveViewportId();
  const viewport = cornerstoneViewportService.getCornerstoneViewport(id);
"""


class Viewer:
    def __init__(self, page):
        self.page = page

    def script(self, body, argument=None):
        return self.page.evaluate(f"async argument => {{ {VIEWPORT} {body} }}", argument)

    def await_overlay(self):
        self.page.wait_for_function(
            f"""() => {{
              if (!document.querySelector(".cornerstone-canvas")) return false;
              {VIEWPORT}
              const shown = viewportGridService.getState().viewports.get(id)?.displaySetInstanceUIDs ?? [];
              return shown.length && displaySetService.getDisplaySetByUID(shown[0]).Modality !== "SEG"
                && viewport?.getImageData() && segmentationService.getSegmentationRepresentations(id).length;
            }}"""
        )

    def go_to_frame(self, index):
        self.script("await viewport.setImageIdIndex(argument);", index)

    def show_overlay(self, visible):
        self.script(
            """for (const { segmentationId, type, segments } of segmentationService.getSegmentationRepresentations(id))
                 for (const index of Object.keys(segments))
                   segmentationService.setSegmentVisibility(id, segmentationId, Number(index), argument, type);""",
            visible,
        )

    def canvas(self):
        """The picture once it has stopped changing, without the text that OHIF lays over it."""
        previous = None
        while True:
            self.page.wait_for_timeout(500)
            url = self.script("return viewport.getCanvas().toDataURL();")
            if url == previous:
                encoded = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
                return cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1].astype(int)
            previous = url

    def on_canvas(self, image, canvas):
        """Where the viewport puts each pixel of the source."""
        corners = self.script(
            """const { imageData } = viewport.getImageData();
               return [[0, 0, 0], [100, 0, 0], [0, 100, 0]]
                 .map(index => Array.from(viewport.worldToCanvas(imageData.indexToWorld(index, [0, 0, 0]))));"""
        )
        matrix = cv2.getAffineTransform(np.float32([[0, 0], [100, 0], [0, 100]]), np.float32(corners) - 0.5)
        return cv2.warpAffine(image.astype(np.float32), matrix, canvas.shape[1::-1])

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")
