// Divides each series into pictures: what is scrolled through as one, under one name and one overlay.

import { evidenceOf, eyeOf, isOurs, nameOf } from "./dicom.js";

const STACK = "@ohif/extension-default.sopClassHandlerModule.stack";
const SEGMENTATION = "@ohif/extension-cornerstone-dicom-seg.sopClassHandlerModule.dicom-seg";
// OHIF's image stack leaves out the two wide-field classes.
const WIDE_FIELD = ["1.2.840.10008.5.1.4.1.1.77.1.5.5", "1.2.840.10008.5.1.4.1.1.77.1.5.6"];
const OF_EYES = /^1\.2\.840\.10008\.5\.1\.4\.1\.1\.77\.1\.5\./;

const uidsOf = instances => instances.map(instance => instance.SOPInstanceUID).sort().join();

// OHIF stacks all of a series, so the wheel would pass from one eye to the other under the first one's overlay.
// Here the images that one report cites are one picture, and the rest are stacked only with their own eye.
function picturesIn(instances, reports) {
  const pictures = new Map();
  const add = (key, instance) => pictures.set(key, [...(pictures.get(key) ?? []), instance]);
  const citations = reports.map(report => new Set(evidenceOf(report)));
  for (const instance of instances) {
    const citing = citations.filter(cited => cited.has(instance.SOPInstanceUID));
    for (const cited of citing) add(cited, instance);
    if (!citing.length) add(`${eyeOf(instance)} ${nameOf(instance.PatientName)}`, instance);
  }
  // A review, or another analysis, cites the same images again.
  return [...new Map([...pictures.values()].map(picture => [uidsOf(picture), picture])).values()];
}

function after(handler, finish) {
  const makeDisplaySets = handler.getDisplaySetsFromSeries;
  handler.getDisplaySetsFromSeries = instances => finish(instances, makeDisplaySets);
}

function nameByEye(picture) {
  const [instance] = picture.instances;
  const eye = eyeOf(instance);
  if (eye === "Unstated eye" && !OF_EYES.test(instance.SOPClassUID)) return; // it may be no eye at all
  picture.eye = eye;
  picture.label = picture.SeriesDescription = [eye, instance.SeriesDescription].filter(Boolean).join(", ");
}

export function dividePictures(extensionManager, { displaySetService }) {
  const stack = extensionManager.getModuleEntry(STACK);
  stack.sopClassUids.push(...WIDE_FIELD);
  after(stack, (instances, makeDisplaySets) => {
    const reports = displaySetService.getDisplaySetsBy(set => set.Modality === "SR" && isOurs(set.instance));
    const pictures = picturesIn(instances, reports.map(report => report.instance)).flatMap(makeDisplaySets);
    pictures.forEach(nameByEye);
    return pictures;
  });

  // Two analyses may have divided a series differently, and OHIF takes the first picture with any cited image.
  after(extensionManager.getModuleEntry(SEGMENTATION), (instances, makeDisplaySets) => {
    const overlays = makeDisplaySets(instances);
    for (const overlay of overlays ?? []) {
      const cited = evidenceOf(overlay.instance).sort().join();
      const [picture] = displaySetService.getDisplaySetsBy(set => set.images && uidsOf(set.instances) === cited);
      if (picture) overlay.referencedDisplaySetInstanceUID = picture.displaySetInstanceUID;
    }
    return overlays;
  });
}
