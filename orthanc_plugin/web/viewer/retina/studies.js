// Loads a study in the order in which its parts depend on each other, and keeps its standings up to date.

import { openedPatient } from "./patients.js";
import { markStandings } from "./standing.js";

// Reports come first, since they divide the series. Overlays come last: OHIF joins one that comes before its image
// to the first picture of the series, which may be the other eye.
const [REPORTS, IMAGES, OVERLAYS] = [0, 1, 2];
const STAGE_OF = { SR: REPORTS, SEG: OVERLAYS, DOC: OVERLAYS };

// Makes OHIF load studies our way. Gives a function that looks again for reviews and withdrawals in those that are open.
export function loadInOrder(dataSource, services) {
  const { displaySetService } = services;
  const { series: source } = dataSource.retrieve;
  const retrieveSeries = source.metadata;

  // No filter of series is passed on, since it could leave out a rejection.
  function listSeries(StudyInstanceUID) {
    dataSource.deleteStudyMetadataPromise(`${dataSource.getConfig().name}:${StudyInstanceUID}`);
    return retrieveSeries({ StudyInstanceUID, returnPromises: true });
  }

  const isLacking = ({ metadata }) => !displaySetService.getDisplaySetsForSeries(metadata.SeriesInstanceUID).length;

  // Whether all the series of that stage have loaded.
  async function load(series, stage) {
    const wanted = series.filter(one => (STAGE_OF[one.metadata.Modality] ?? IMAGES) === stage && isLacking(one));
    const outcomes = await Promise.allSettled(wanted.map(one => one.start()));
    return outcomes.every(({ status }) => status === "fulfilled");
  }

  // One study UID can stand under two patients.
  async function seriesOfPatient(studyUid) {
    const [everyones, patient] = await Promise.all([listSeries(studyUid), openedPatient()]);
    const patients = everyones.filter(({ metadata }) => metadata.PatientID === patient?.PatientID);
    return patients.length ? patients : everyones;
  }

  function mark(studyUid, series, hasAllReports) {
    const heldSeries = new Set(series.map(({ metadata }) => metadata.SeriesInstanceUID));
    markStandings(studyUid, { heldSeries, hasAllReports }, services);
  }

  source.metadata = async ({ StudyInstanceUID }) => {
    const series = await seriesOfPatient(StudyInstanceUID);
    const hasAllReports = await load(series, REPORTS);
    await load(series, IMAGES);
    await load(series, OVERLAYS);
    mark(StudyInstanceUID, series, hasAllReports);
    return []; // nothing is left for OHIF to load
  };

  // A new overlay is left for the next opening of the page: its image may have been replaced since this one loaded it.
  async function refresh(studyUid) {
    const series = await seriesOfPatient(studyUid);
    mark(studyUid, series, await load(series, REPORTS));
  }

  let refreshing = Promise.resolve();
  return () => {
    const marked = displaySetService.getDisplaySetsBy(set => set.title);
    for (const studyUid of new Set(marked.map(set => set.StudyInstanceUID))) {
      refreshing = refreshing.then(() => refresh(studyUid)).catch(console.warn);
    }
  };
}
