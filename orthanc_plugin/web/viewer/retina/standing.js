// Whether a result still stands. A stored object never changes, so only the reviews beside it can tell.

import { citedIn, evidenceOf, isOurs, listed } from "./dicom.js";

const NAMED_EYE = /(?:^|, )(right eye|left eye|unstated eye|eye not stated) ?/i; // as in dicom_io.names
// Results of release 0.1.0 have the eye and the standing after the kind: "AI report REJECTED, right eye".
const STANDING_LAST = /^(AI report) \(?(REJECTED|accepted|[a-z ]+(?=\)))\)?/;
const UNKNOWN = { warning: "A report of this study could not be loaded, so this result may have been rejected." };
const WITHDRAWN = {
  word: "WITHDRAWN",
  warning: "This result was WITHDRAWN: its image was corrected, moved or deleted. Reload the page for any newer result.",
};

export const inPanelOrder = (one, other) =>
  (one.SeriesNumber ?? 0) - (other.SeriesNumber ?? 0) || `${one.label}`.localeCompare(other.label);

const codeOf = item => listed(item?.ConceptNameCodeSequence)[0]?.CodeValue;

// The review that a report holds, if any. The codes are those of dicom_io.codes.
function reviewIn(instance) {
  const named = (parent, code) => listed(parent?.ContentSequence).find(item => codeOf(item) === code);
  const content = named(instance, "REVIEW");
  if (!content) return [];
  const coded = code => listed(named(content, code)?.ConceptCodeSequence)[0];
  return {
    uid: instance.SOPInstanceUID,
    follows: citedIn(instance, "PredecessorDocumentsSequence"),
    evidence: evidenceOf(instance),
    isRejection: coded("VERDICT")?.CodeValue === "REJECTED",
    reason: coded("REASON"),
    reviewer: named(content, "REVIEWER")?.TextValue.replaceAll("^", " "),
    comment: named(content, "121106")?.TextValue,
  };
}

// The last review of the result to which an overlay, a report, a PDF or a review belongs.
function lastReviewOf(instance, reviews) {
  const uid = instance.SOPInstanceUID;
  const evidence = evidenceOf(instance);
  const last = reviews.filter(review => !reviews.some(later => later.follows.includes(review.uid)));
  return (
    last.find(
      review =>
        [review.uid, ...review.follows, ...review.evidence].includes(uid) ||
        review.follows.some(report => evidence.includes(report)),
    ) ??
    // The eye is the image's fault, so analysing it again does not undo that rejection.
    last.find(review => review.reason?.CodeValue === "WRONGEYE" && review.evidence.some(cited => evidence.includes(cited)))
  );
}

function standingOf(instance, reviews) {
  const review = lastReviewOf(instance, reviews);
  if (!review) return {};
  const isReview = reviews.some(({ uid }) => uid === instance.SOPInstanceUID);
  const isOutdated = isReview && review.uid !== instance.SOPInstanceUID;
  const word = isOutdated ? "OUTDATED" : !isReview && review.isRejection ? "REJECTED" : "";
  if (!review.isRejection) {
    return { word, warning: isOutdated ? `A later review by ${review.reviewer} accepted this result.` : "" };
  }
  const reason = review.reason?.CodeMeaning.toLowerCase();
  return { word, warning: `This result was REJECTED (${reason}) by ${review.reviewer}. ${review.comment ?? ""}`.trim() };
}

// One eye often has both a photograph and an OCT, whose results are stored under the same names.
function isOfTomography(instance, { displaySetService }) {
  const volumes = displaySetService.getDisplaySetsBy(set => set.Modality === "OPT");
  const cited = evidenceOf(instance);
  return volumes.some(volume => volume.instances.some(image => cited.includes(image.SOPInstanceUID)));
}

function mark(result, { word, warning }, services) {
  const stored = result.instance.SeriesDescription ?? "";
  const eye = stored.match(NAMED_EYE)?.[1].replace(/eye not stated/i, "unstated eye") ?? "unstated eye";
  const kind = stored.replace(NAMED_EYE, "").replace(STANDING_LAST, "$2 $1");
  result.eye = eye[0].toUpperCase() + eye.slice(1);
  result.title = [word, isOfTomography(result.instance, services) ? kind.replace("AI ", "OCT AI ") : kind].filter(Boolean).join(" ");
  result.label = result.SeriesDescription = `${result.eye} ${result.title}`;
  result.warning = warning;
  const { segmentationService } = services;
  const segmentationId = result.displaySetInstanceUID;
  if (segmentationService.getSegmentation(segmentationId)) {
    segmentationService.addOrUpdateSegmentation({ segmentationId, label: result.label });
  }
}

// Gives each of our objects in a study its `eye`, `title` and `warning`, and a name that begins with the eye and the standing.
export function markStandings(studyUid, { heldSeries, hasAllReports }, services) {
  const { displaySetService } = services;
  const results = displaySetService.getDisplaySetsBy(set => set.StudyInstanceUID === studyUid && isOurs(set.instance));
  // A withdrawn result is deleted from Orthanc, with its reviews.
  const isWithdrawn = instance => !heldSeries.has(instance.SeriesInstanceUID);
  const reviews = results.flatMap(({ instance }) => (isWithdrawn(instance) ? [] : reviewIn(instance)));
  const marks = () => JSON.stringify(results.map(({ label, warning }) => [label, warning]));
  const before = marks();
  for (const result of results) {
    const { instance } = result;
    mark(result, isWithdrawn(instance) ? WITHDRAWN : hasAllReports ? standingOf(instance, reviews) : UNKNOWN, services);
  }
  // Sorting also redraws the panel and the captions.
  if (marks() !== before) displaySetService.sortDisplaySets(inPanelOrder);
}
