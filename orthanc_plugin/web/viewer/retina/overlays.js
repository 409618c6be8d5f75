// Draws on each picture its own lesions, and no overlay of another picture.

import { isOurs } from "./dicom.js";

// The overlays that a user has opened, the latest last.
const opened = new Set();

const madeAt = ({ instance }) => `${instance.ContentDate}${instance.ContentTime}`;

// The picture that a viewport shows, or will show once the overlay that it was given has loaded.
export function pictureOf(displaySet, { displaySetService }) {
  if (displaySet.Modality !== "SEG") return displaySet;
  const uid = displaySet.referencedDisplaySetInstanceUID;
  return uid ? displaySetService.getDisplaySetByUID(uid) : undefined;
}

// One overlay of each kind: that which was opened last or, of lesions, else the newest. The last is the active one.
export function overlaysOf(picture, { displaySetService }) {
  const all = displaySetService.getDisplaySetsBy(
    set => isOurs(set.instance) && set.referencedDisplaySetInstanceUID === picture.displaySetInstanceUID,
  );
  const lesions = all.filter(overlay => overlay.instance.ContentLabel === "LESIONS");
  lesions.sort((one, other) => madeAt(one).localeCompare(madeAt(other)));
  const ranked = [...lesions, ...[...opened].filter(overlay => all.includes(overlay))];
  const lastOfKind = ({ instance }) => ranked.findLastIndex(other => other.instance.ContentLabel === instance.ContentLabel);
  return ranked.filter((overlay, index) => lastOfKind(overlay) === index);
}

export function noteOpened(overlay) {
  opened.delete(overlay);
  opened.add(overlay);
}

function shownIn(viewportId, { viewportGridService, displaySetService }) {
  const [uid] = viewportGridService.getState().viewports.get(viewportId)?.displaySetInstanceUIDs ?? [];
  return uid && displaySetService.getDisplaySetByUID(uid);
}

// OHIF passes an overlay on to each viewport with the same Frame of Reference, which both eyes may share.
export function keepOverlaysOnTheirPictures(services) {
  const { segmentationService, displaySetService } = services;
  const add = segmentationService.addSegmentationRepresentation.bind(segmentationService);
  segmentationService.addSegmentationRepresentation = async (viewportId, representation) => {
    const overlay = displaySetService.getDisplaySetByUID(representation.segmentationId);
    const shown = shownIn(viewportId, services);
    const picture = shown && pictureOf(shown, services);
    if (isOurs(overlay?.instance) && !(picture && overlaysOf(picture, services).includes(overlay))) return;
    return add(viewportId, representation);
  };
}

// A link with bScan=UID/frames/NUMBER opens a volume there, the first time that it is shown.
function goToLinkedBScan(picture, viewport, commandsManager) {
  const wanted = new URLSearchParams(location.search).get("bScan");
  const imageIndex = viewport.getImageIds().findIndex(imageId => imageId.endsWith(`/instances/${wanted}`));
  if (imageIndex >= 0 && !picture.wasShown) commandsManager.runCommand("jumpToImage", { imageIndex, viewport });
  picture.wasShown = true;
}

// Called when a viewport has been given a picture. The user may move on to another while an overlay loads.
export async function drawOverlays({ viewportId, viewportData }, services, commandsManager) {
  const { cornerstoneViewportService, segmentationService } = services;
  const picture = shownIn(viewportId, services);
  const isCurrent = () =>
    shownIn(viewportId, services) === picture &&
    cornerstoneViewportService.getViewportInfo(viewportId)?.getViewportData() === viewportData;
  if (!picture || picture.Modality === "SEG" || viewportData.data.length > 1 || !isCurrent()) return;
  goToLinkedBScan(picture, cornerstoneViewportService.getCornerstoneViewport(viewportId), commandsManager);
  for (const overlay of overlaysOf(picture, services)) {
    const segmentationId = overlay.displaySetInstanceUID;
    await overlay.load({});
    if (!isCurrent()) return;
    if (!segmentationService.getSegmentationRepresentations(viewportId, { segmentationId }).length) {
      await segmentationService.addSegmentationRepresentation(viewportId, { segmentationId });
    }
    segmentationService.setActiveSegmentation(viewportId, segmentationId);
  }
}
