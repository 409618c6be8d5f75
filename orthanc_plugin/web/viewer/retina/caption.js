// The line above each picture, report and PDF: whose it is, which eye, what is drawn on it, and whether that stands.

import { nameInWords } from "./dicom.js";
import { noteOpened, overlaysOf, pictureOf } from "./overlays.js";
import { linked } from "./patients.js";

const LINK_GONE = "The result of this link was WITHDRAWN or deleted. What is shown may be another image or the other eye.";
const OTHER_EYE = "This overlay was made when the image was labelled as the other eye. Disregard it.";
const NO_PICTURE =
  "The image of this overlay cannot be shown: Orthanc no longer holds it, or holds it under two patients.";

const inIso = date => String(date ?? "").replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");

function useUpdates(React, { segmentationService: overlays, displaySetService: sets }) {
  const [, update] = React.useReducer(count => count + 1, 0);
  React.useEffect(() => {
    const subscriptions = [
      overlays.subscribe(overlays.EVENTS.SEGMENTATION_REPRESENTATION_MODIFIED, update),
      overlays.subscribe(overlays.EVENTS.SEGMENTATION_REPRESENTATION_REMOVED, update),
      sets.subscribe(sets.EVENTS.DISPLAY_SETS_CHANGED, update),
    ];
    return () => subscriptions.forEach(({ unsubscribe }) => unsubscribe());
  }, []);
}

function whatIsDrawn(overlays, viewportId, { segmentationService }) {
  const drawn = segmentationService.getSegmentationRepresentations(viewportId).map(({ segmentationId }) => segmentationId);
  const titles = overlays.map(overlay => overlay.title + (drawn.includes(overlay.displaySetInstanceUID) ? "" : " (not drawn)"));
  return titles.join("; ") || "No AI overlay";
}

export function Caption({ React, services, viewportId, displaySets: [shown] }) {
  useUpdates(React, services);
  // This cannot wait for an effect: the warning must be on screen before the overlay is.
  React.useMemo(() => shown?.Modality === "SEG" && noteOpened(shown), [shown]);
  const instance = shown?.instance ?? shown?.instances?.[0];
  if (!instance) return null;

  const picture = pictureOf(shown, services);
  const isImage = picture?.images && !picture.isDerivedDisplaySet;
  const overlays = isImage ? overlaysOf(picture, services) : [];
  const eyes = [picture, ...overlays].map(set => set?.eye);
  const warnings = new Set([
    ...[shown, ...overlays].map(set => set.warning),
    eyes.includes("Right eye") && eyes.includes("Left eye") && OTHER_EYE,
    !picture && NO_PICTURE,
    linked("initialSeriesInstanceUID").some(uid => !services.displaySetService.getDisplaySetsForSeries(uid).length) && LINK_GONE,
  ]);
  const facts = [
    nameInWords(instance.PatientName),
    instance.PatientID && `ID ${instance.PatientID}`,
    instance.PatientBirthDate && `born ${inIso(instance.PatientBirthDate)}`,
    instance.StudyDate && `visit ${inIso(instance.StudyDate)}`,
    isImage ? whatIsDrawn(overlays, viewportId, services) : shown.title,
  ];
  const element = React.createElement;
  return element(
    "div",
    { className: "retina-caption" },
    element("p", null, element("b", null, picture?.eye ?? shown.eye), ...facts.filter(Boolean).map(fact => element("bdi", null, fact))),
    ...[...warnings].filter(Boolean).map(warning => element("p", { role: "alert" }, warning)),
  );
}
