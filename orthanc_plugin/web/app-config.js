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

window.config = {
  routerBasename: "/ohif",
  extensions: [wideField],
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
