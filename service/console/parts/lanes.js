// An intrusion's hosts and peers over time. The service lays it out.

import * as format from "../format.js";
import { html, svg } from "../html.js";

const percent = (share) => `${100 * share}%`;

// Heights are in `em`, so that lanes keep level with their labels at any size of text.
const LANE_EM = 2.4;
const level = (lane, shift = 0) => `${(lane + 0.5) * LANE_EM + shift}em`;

const bar = ({ start, end, priority }, lane) => svg`
  <line class="lasting ${priority}" x1=${percent(start)} x2=${percent(end)} y1=${level(lane)} y2=${level(lane)}></line>`;

const arrow = ({ start, lane, priority }, to) => svg`
  <g class="arrow ${priority}">
    <line x1=${percent(start)} x2=${percent(start)} y1=${level(lane)} y2=${level(to, to > lane ? -0.3 : 0.3)}></line>
    <svg x=${percent(start)} y=${level(to)}><path d=${to > lane ? "M0 0l-5-10h10z" : "M0 0l-5 10h10z"}></path></svg>
  </g>`;

const disc = ({ step, start, lane, priority }, { summary }) => svg`
  <g class="disc ${priority}">
    <title>${summary}</title>
    <circle cx=${percent(start)} cy=${level(lane)} r="0.7em"></circle>
    <text x=${percent(start)} y=${level(lane)}><tspan class=${step > 9 ? "long" : ""}>${step}</tspan></text>
  </g>`;

export function lanes({ picture, steps, first_seen, last_seen }) {
  const { lanes: rows, marks } = picture;
  const ends = (mark) => (mark.to_lanes.length ? mark.to_lanes : [mark.lane]);
  return html`
    <figure class="lanes">
      <ul>${rows.map(({ label, kind }) => html`<li class=${kind} title=${label}>${label}</li>`)}</ul>
      <svg role="img" aria-label="Hosts and peers over time" height="${rows.length * LANE_EM}em">
        ${rows.map(({ kind }, lane) => svg`<line class="lane ${kind}" x1="0" x2="100%" y1=${level(lane)} y2=${level(lane)}></line>`)}
        ${marks.map((mark) => ends(mark).map((lane) => bar(mark, lane)))}
        ${marks.map((mark) => mark.to_lanes.map((to) => arrow(mark, to)))}
        ${marks.map((mark) => disc(mark, steps[mark.step - 1]))}
      </svg>
      <figcaption class="muted"><span>${format.moment(first_seen)}</span><span>not to scale</span><span>${format.moment(last_seen)} UTC</span></figcaption>
    </figure>`;
}
