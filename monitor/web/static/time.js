// Times in words: in a report's own zone, and live in the reader's.

import { report } from "./source.js";

export const MINUTE_S = 60;
export const HOUR_S = 3600;
export const DAY_S = 86_400;

export const ZONE = report?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;

function timeFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: ZONE, ...options });
  return (time_s) => format.format(time_s * 1000);
}

const clockText = timeFormat({ timeStyle: "short" });
const dayText = timeFormat({ day: "numeric", month: "short" });
const monthText = timeFormat({ month: "short", year: "numeric" });
const offsetText = timeFormat({ timeZoneName: "longOffset" });
export const exactClockText = timeFormat({ timeStyle: "medium" });
export const dateText = timeFormat({ day: "numeric", month: "short", year: "numeric" });

/** Live, today needs no date. */
export function timeText(time_s, clock = clockText) {
  if (report) return `${dateText(time_s)}, ${clock(time_s)}`;
  const isToday = dateText(time_s) === dateText(Date.now() / 1000);
  return isToday ? clock(time_s) : `${dayText(time_s)}, ${clock(time_s)}`;
}

export function spanText({ start_s, end_s }) {
  const clock = end_s - start_s < MINUTE_S ? exactClockText : clockText;
  const [first, last] = [dateText(start_s), dateText(end_s - 1)];
  const isWholeDays = clock(start_s) === "00:00" && clock(end_s) === "00:00";
  if (isWholeDays || end_s - start_s > 7 * DAY_S) return first === last ? first : `${first} – ${last}`;
  return `${timeText(start_s, clock)} – ${first === last ? clock(end_s) : timeText(end_s)}`;
}

export function lengthText(length_s) {
  const units = Object.entries({ day: DAY_S, hour: HOUR_S, minute: MINUTE_S, second: 1 });
  const fits = ([, unit_s]) => length_s >= 2 * unit_s || length_s === unit_s;
  const [unit, unit_s] = units.find(fits) ?? units.at(-1);
  const count = Math.round(length_s / unit_s);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

function zoneOffset_s(time_s) {
  const [, sign, hours, minutes] = offsetText(time_s).match(/GMT([+−-])(\d+):(\d+)/) ?? [, "+", 0, 0];
  return (sign === "+" ? 1 : -1) * (hours * HOUR_S + minutes * MINUTE_S);
}

const TICK_STEPS_S = [
  ...[5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE_S),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR_S),
  ...[1, 2, 4, 7, 14, 28, 91, 182, 365].map((days) => days * DAY_S),
];

/** At most `count` round local times. plotly knows no time zones, so its axis is plain seconds. */
export function timeTicks({ start_s, end_s }, count) {
  const least_s = (end_s - start_s) / count;
  const step_s = TICK_STEPS_S.find((step) => step >= least_s) ?? least_s;
  const tickvals = [];
  const first_s = Math.ceil((start_s + zoneOffset_s(start_s)) / step_s) * step_s;
  for (let local_s = first_s; local_s < end_s + zoneOffset_s(end_s); local_s += step_s) {
    tickvals.push(local_s - zoneOffset_s(local_s - zoneOffset_s(local_s)));
  }
  const label = (time_s) => {
    if (step_s < MINUTE_S) return exactClockText(time_s);
    if (step_s > 28 * DAY_S) return monthText(time_s);
    return clockText(time_s) === "00:00" ? dayText(time_s) : clockText(time_s);
  };
  return { tickvals, ticktext: tickvals.map(label) };
}
