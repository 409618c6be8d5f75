// OHIF as orthanc-retina sets it up. What it adds to OHIF is in retina/.


window.config = async () => ({
  routerBasename: "/retina/viewer",
  extensions: [(await import("./retina/extension.js")).extension],
  modes: [],
  showStudyList: true,
  maxNumberOfWebWorkers: 2,
  showWarningMessageForCrossOrigin: false,
  // Opening a SEG draws it at once.
  disableConfirmationPrompts: true,
  // Each report carries its own notice.
  investigationalUseDialog: { option: "never" },
  // The header would name whichever patient was loaded last. Each picture's caption names its own.
  showPatientInfo: "disabled",
  customizationService: {
    global: {
      // The first-time tour dims the image.
      "ohif.tours": { $set: [] },
      // OHIF's volumes and lengths of a segment come from the SEG's spacing, which is nominal. The report has the areas.
      "panelSegmentation.disableUpdateSegmentationStats": { $set: true },
      sortingCriteria: { $set: (await import("./retina/standing.js")).inPanelOrder },
      // A layer would put one picture over another, under the caption of only one.
      "studyBrowser.thumbnailMenuItems": { $apply: items => items.filter(({ id }) => id !== "addAsLayer") },
    },
    mode: { "*": { toolbarSections: { $push: [{ "viewportActionMenu.topLeft": ["orientationMenu"] }] } } },
  },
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
});
