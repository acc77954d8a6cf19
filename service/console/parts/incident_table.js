// Incidents as rows that link to them.

import * as format from "../format.js";
import { html, nothing } from "../html.js";
import { linkTo, state } from "../store.js";
import { statusOf } from "./evidence.js";
import { gist, priority, table, when } from "./widgets.js";

export const incidentLink = ({ id, sensor }, text) =>
  html`<a href=${linkTo({ view: "incidents", item: id, sensor, run: null })}>${text}</a>`;

// The same logs, replayed twice, give each incident twice.
const earlierRun = ({ run }) =>
  state.sensors.some((status) => status.run === run) ? nothing : html`<small>earlier run</small>`;

export const INCIDENT_COLUMNS = {
  Priority: (incident) => priority(incident.priority),
  "*What": (incident) => gist(incident.summary, (text) => incidentLink(incident, text)),
  "~#Alerts": ({ alerts }) => (alerts ? format.count(alerts) : ""),
  "~Last seen, UTC": (incident) => when(incident.last_seen),
  Status: (incident) => html`${statusOf(incident)}${earlierRun(incident)}`,
};

export const incidentTable = (incidents, whenEmpty) =>
  table(INCIDENT_COLUMNS, incidents, { key: ({ id }) => id, whenEmpty });
