// OHIF's image stack leaves out the two wide-field classes.
const wideField = {
  id: "orthanc-retina",
  onModeEnter({ extensionManager }) {
    const { sopClassUids } = extensionManager.getModuleEntry("@ohif/extension-default.sopClassHandlerModule.stack");
    for (const uid of ["1.2.840.10008.5.1.4.1.1.77.1.5.5", "1.2.840.10008.5.1.4.1.1.77.1.5.6"]) {
      if (!sopClassUids.includes(uid)) sopClassUids.push(uid);
    }
  },
};

// A link with bScan=UID/frames/NUMBER opens a volume there, once its overlay is drawn.
const bScan = {
  id: "orthanc-retina-b-scan",
  onModeEnter({ servicesManager, commandsManager }) {
    const wanted = new URLSearchParams(location.search).get("bScan");
    if (!wanted) return;
    const { cornerstoneViewportService, viewportGridService, segmentationService, displaySetService } =
      servicesManager.services;
    this.timer = setInterval(() => {
      const id = viewportGridService.getActiveViewportId();
      const [shown] = viewportGridService.getState().viewports.get(id)?.displaySetInstanceUIDs ?? [];
      const viewport = cornerstoneViewportService.getCornerstoneViewport(id);
      if (!shown || displaySetService.getDisplaySetByUID(shown).Modality === "SEG") return;
      if (!viewport?.getImageData() || !segmentationService.getSegmentationRepresentations(id).length) return;
      clearInterval(this.timer);
      const imageIndex = viewport.getImageIds().findIndex(own => own.endsWith(`/instances/${wanted}`));
      if (imageIndex >= 0) commandsManager.runCommand("jumpToImage", { imageIndex });
    }, 200);
  },
  onModeExit() {
    clearInterval(this.timer);
  },
};

// In UCUM, a word in braces is a plain number of those things.
const UNITS = { 1: "", mm2: "mm²", um: "µm", deg: "degrees", "{0:1}": "on a scale from 0 to 1", "{number}": "" };
window.withUnit = (value, unit) => {
  const words = UNITS[unit] ?? String(unit).replace(/^\{(.*)\}$/, (_, word) => word.replace("_", " "));
  return `${Number(value)} ${Number(value) === 1 ? words.replace(/s$/, "") : words}`.trim();
};

// References show only as "not supported", and UIDs, languages and observer types say nothing to a reader.
window.worthReading = ({ ContentSequence }) =>
  ContentSequence?.filter(
    ({ ValueType, ConceptNameCodeSequence: name }) =>
      !["UIDREF", "IMAGE", "COMPOSITE"].includes(ValueType) && !["121049", "121005"].includes(name?.CodeValue),
  );

window.config = {
  routerBasename: "/retina/viewer",
  extensions: [wideField, bScan],
  modes: [],
  showStudyList: true,
  maxNumberOfWebWorkers: 2,
  showWarningMessageForCrossOrigin: false,
  // Opening a SEG draws it at once.
  disableConfirmationPrompts: true,
  // Each report carries its own notice.
  investigationalUseDialog: { option: "never" },
  // The first-time tour dims the image.
  customizationService: [{ "ohif.tours": { $set: [] } }],
  defaultDataSourceName: "orthanc",
  dataSources: [
    {
      namespace: "@ohif/extension-default.dataSourcesModule.dicomweb",
      sourceName: "orthanc",
      configuration: {
        friendlyName: "Orthanc",
        name: "orthanc",
        wadoUriRoot: "/wado",
        qidoRoot: "/dicom-web",
        wadoRoot: "/dicom-web",
        qidoSupportsIncludeField: true,
        imageRendering: "wadors",
        thumbnailRendering: "wadors",
        enableStudyLazyLoad: true,
        supportsWildcard: true,
        omitQuotationForMultipartRequest: true,
        bulkDataURI: { enabled: true },
      },
    },
  ],
};
