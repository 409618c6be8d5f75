// Our extension of OHIF. It makes each picture carry its own patient, eye and overlay, however a user came to it.

import { Caption } from "./caption.js";
import { drawOverlays, keepOverlaysOnTheirPictures } from "./overlays.js";
import { listOnlyOwnVisits } from "./patients.js";
import { dividePictures } from "./pictures.js";
import { withUnit, worthReading } from "./report.js";
import { loadInOrder } from "./studies.js";

let refreshStandings;
let subscription;

export const extension = {
  id: "orthanc-retina",

  preRegistration({ servicesManager: { services } }) {
    const href = new URL("style.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    // The rewrites in ohif.py make OHIF call these.
    window.retina = {
      withUnit,
      worthReading,
      caption: (React, viewportId, displaySets) =>
        React.createElement(Caption, { React, services, viewportId, displaySets }),
    };
  },

  // OHIF loads the parts that we adapt only when a study is first opened.
  onModeEnter({ servicesManager: { services }, extensionManager, commandsManager }) {
    if (!refreshStandings) {
      const [dataSource] = extensionManager.getActiveDataSource();
      listOnlyOwnVisits(dataSource);
      dividePictures(extensionManager, services);
      keepOverlaysOnTheirPictures(services);
      refreshStandings = loadInOrder(dataSource, services);
      // A reviewer gives the verdict in another tab, and then comes back to this one.
      window.addEventListener("focus", refreshStandings);
    }
    const viewports = services.cornerstoneViewportService;
    subscription = viewports.subscribe(viewports.EVENTS.VIEWPORT_DATA_CHANGED, change => {
      refreshStandings();
      drawOverlays(change, services, commandsManager);
    });
  },

  onModeExit() {
    subscription?.unsubscribe();
  },
};
