"""Drives OHIF in Chromium, and maps what it shows back onto the source's pixels."""

import base64
import re
from pathlib import Path

import cv2
import numpy as np

from pipelines.model.structures import HYPERREFLECTIVE_FOCUS, PHOTOGRAPH_LESIONS

COLOURS = {lesion.key: lesion.colour for lesion in (*PHOTOGRAPH_LESIONS, HYPERREFLECTIVE_FOCUS)}
SCREENSHOTS = Path(__file__).parents[2] / "screenshots"
VIEWPORT = """
  const { cornerstoneViewportService, viewportGridService, segmentationService, displaySetService } = window.services;
  const id = viewportGridService.getActiveViewportId();
  const viewport = cornerstoneViewportService.getCornerstoneViewport(id);
"""


def near(mask):
    return cv2.dilate(mask.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0


def frames_of(sources):
    return np.concatenate([s.pixel_array if s.NumberOfFrames > 1 else s.pixel_array[None] for s in sources])


class Viewer:
    def __init__(self, page):
        self.page = page
        self.names = page.locator("[data-cy=series-description-label]")
        self.caption = page.locator(".retina-caption")
        self.overlay_in_panel = page.locator("[data-cy=segmentation-select-value]")

    def open(self, name):
        """The first series in the left panel whose name begins with this pattern."""
        self.names.filter(has_text=re.compile(f"^{name}")).first.dblclick()

    def open_panel(self):
        self.page.locator("[data-cy=panelSegmentation-btn]").click()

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

    def switch_overlay(self):
        self.page.locator("[data-cy=all-segments-visibility-toggle]").click()

    def check_drawn(self, frames, masks, index, name):
        """Checks that a frame has its own masks, by switching them off in the open panel. Gives the tinted area."""
        drawn = self.canvas()
        self.screenshot(name)
        self.switch_overlay()
        plain = self.canvas()
        self.switch_overlay()

        grey = frames if frames.ndim == 3 else frames[..., 1]
        likeness = [np.corrcoef(self.on_canvas(frame, plain).ravel(), plain[..., 1].ravel())[0, 1] for frame in grey]
        assert np.argmax(likeness) == index
        assert max(likeness) > 0.95

        tinted = np.abs(drawn - plain).max(axis=2) > 12
        expected = {key: self.on_canvas(mask[index], plain) for key, mask in masks.items()}
        anywhere = sum(expected.values())
        assert not (tinted & ~near(anywhere > 0)).any()
        for key, where in expected.items():
            if (inside := where > 0.9).sum() >= 10:
                assert tinted[inside].mean() > 0.9, key
                shift, towards = (drawn - plain)[inside].mean(axis=0), (COLOURS[key] - plain[inside]).mean(axis=0)
                assert shift @ towards / np.linalg.norm(shift) / np.linalg.norm(towards) > 0.95, key
        return tinted.sum()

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
