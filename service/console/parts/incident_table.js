// Incidents as rows that link to them.

import * as format from "../format.js";
import { html } from "../html.js";
import { linkTo } from "../store.js";
import { statusOf } from "./evidence.js";
import { priority, table, when } from "./widgets.js";

export const incidentLink = ({ id, sensor }, text) =>
  html`<a href=${linkTo({ view: "incidents", item: id, sensor, run: null })}>${text}</a>`;

export const INCIDENT_COLUMNS = {
  Priority: (incident) => priority(incident.priority),
  "*What": (incident) => incidentLink(incident, incident.summary),
  "~#Alerts": ({ alerts }) => (alerts ? format.count(alerts) : ""),
  "~Last seen, UTC": (incident) => when(incident.last_seen),
  Status: statusOf,
};

export const incidentTable = (incidents, whenEmpty) =>
  table(INCIDENT_COLUMNS, incidents, { key: ({ id }) => id, whenEmpty });
