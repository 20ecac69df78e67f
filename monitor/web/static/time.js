// Times in words: in an archive's own zone, and live in the reader's.

import { site } from "./site.js";

export const MINUTE_S = 60;
export const HOUR_S = 3600;
export const DAY_S = 86_400;
const WEEK_S = 7 * DAY_S;
const MONTH_S = 30.44 * DAY_S;
const FIRST_MONDAY_S = 4 * DAY_S;

const READER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zone = () => site.about.timezone ?? READER_ZONE;

export const overlap = (a, b) => a.start_s < b.end_s && b.start_s < a.end_s;
export const lengthOf = (span) => span.end_s - span.start_s;

function timeFormat(options) {
  const byZone = {};
  return (time_s) =>
    (byZone[zone()] ??= new Intl.DateTimeFormat("en-GB", { timeZone: zone(), ...options })).format(
      time_s * 1000,
    );
}

const minuteText = timeFormat({ timeStyle: "short" });
const dayText = timeFormat({ day: "numeric", month: "short" });
const monthText = timeFormat({ month: "short", year: "numeric" });
const yearText = timeFormat({ year: "numeric" });
const offsetText = timeFormat({ timeZoneName: "longOffset" });
const zoneNameText = timeFormat({ year: "numeric", timeZoneName: "short" });
export const secondText = timeFormat({ timeStyle: "medium" });
const dateText = timeFormat({ day: "numeric", month: "short", year: "numeric" });

function offset_s(time_s) {
  const [, sign, hours, minutes] = offsetText(time_s).match(/GMT([+−-])(\d+):(\d+)/) ?? [0, "+", 0, 0];
  return (sign === "+" ? 1 : -1) * (hours * HOUR_S + minutes * MINUTE_S);
}

/** A wall time is what the zone's clocks read, counted in seconds as if that were UTC. */
const wallOf = (time_s) => time_s + offset_s(time_s);

/** When the clocks first read a wall time or, if they skipped it, jumped past it. */
function timeOf(wall_s) {
  const [early_s, late_s] = [-DAY_S, DAY_S].map((away_s) => wall_s - offset_s(wall_s + away_s));
  return wallOf(early_s) !== wall_s && wallOf(late_s) === wall_s ? late_s : early_s;
}

/** The wall time at which the local period of this width began. Weeks begin on Monday. */
function wallStart(time_s, width_s) {
  const origin_s = width_s % WEEK_S ? 0 : FIRST_MONDAY_S;
  return origin_s + Math.floor((wallOf(time_s) - origin_s) / width_s) * width_s;
}

/** When the local period of this width began. An hour that comes twice is two periods. */
export function periodStart(time_s, width_s) {
  const wall_s = wallStart(time_s, width_s);
  return width_s <= HOUR_S ? wall_s - offset_s(time_s) : timeOf(wall_s);
}

export const utcTime = (time_s) => new Date(time_s * 1000).toISOString().replace(/\.\d+/, "");

/** For files: ISO 8601, in an archive's own zone and otherwise in UTC. */
export function fileTime(time_s) {
  const ahead_s = site.about.timezone ? offset_s(time_s) : 0;
  const suffix = ahead_s ? `${ahead_s > 0 ? "+" : "-"}${utcTime(Math.abs(ahead_s)).slice(11, 16)}` : "Z";
  return utcTime(time_s + ahead_s).replace("Z", suffix);
}

/** The local date as a date field has it, and back. */
export const dateValue = (time_s) => utcTime(wallOf(time_s)).slice(0, 10);
export const daysSpan = (first, last) => ({
  start_s: timeOf(Date.parse(first) / 1000),
  end_s: timeOf(Date.parse(last) / 1000 + DAY_S),
});

/** The hour that comes twice when the clocks go back is told apart by its zone's name. */
function clockText(time_s, format = minuteText) {
  const comesTwice = [-HOUR_S, HOUR_S].some((away_s) => wallOf(time_s + away_s) === wallOf(time_s));
  return comesTwice ? `${format(time_s)} ${zoneNameText(time_s).split(" ").at(-1)}` : format(time_s);
}

function datedText(time_s, format) {
  const needsYear = site.isArchive || yearText(time_s) !== yearText(site.now_s);
  return `${(needsYear ? dateText : dayText)(time_s)}, ${clockText(time_s, format)}`;
}

/** Live, today needs no date. */
export function timeText(time_s, format) {
  const isToday = !site.isArchive && dateText(time_s) === dateText(site.now_s);
  return isToday ? clockText(time_s, format) : datedText(time_s, format);
}

const startsDay = (time_s) => dateText(time_s) !== dateText(time_s - 1);

export function spanText({ start_s, end_s }) {
  const [first, last] = [dateText(start_s), dateText(end_s - 1)];
  if ((startsDay(start_s) && startsDay(end_s)) || end_s - start_s > WEEK_S) {
    return first === last ? first : `${first} – ${last}`;
  }
  const format = end_s - start_s < MINUTE_S ? secondText : minuteText;
  if (first !== last) return `${datedText(start_s, format)} – ${datedText(end_s, format)}`;
  return `${timeText(start_s, format)} – ${clockText(end_s, format)}`;
}

export function lengthText(length_s) {
  const units = Object.entries({ day: DAY_S, hour: HOUR_S, minute: MINUTE_S, second: 1 });
  const fits = ([, unit_s]) => length_s >= 2 * unit_s || length_s === unit_s;
  const [unit, unit_s] = units.find(fits) ?? units.at(-1);
  const count = Math.round(length_s / unit_s);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

/** Widths of time that people count in. */
export const ROUND_WIDTHS_S = [
  ...[5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE_S),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR_S),
  ...[1, 2, 4, 7, 14, 28].map((days) => days * DAY_S),
];
const ROUND_MONTHS = [1, 2, 3, 6, 12, 24, 60, 120, 600];

const steps = (first, end, step) =>
  Array.from({ length: Math.ceil((end - first) / step) }, (_, n) => first + n * step);

function monthTicks({ start_s, end_s }, months) {
  const [first, last] = [start_s, end_s].map((time_s) => 12 * yearText(time_s));
  return steps(first - (first % months), last + 12, months).map((month) => {
    const time_s = timeOf(Date.UTC(Math.floor(month / 12), month % 12) / 1000);
    return { time_s, text: months < 12 ? monthText(time_s) : yearText(time_s) };
  });
}

function clockTicks({ start_s, end_s }, step_s) {
  // Short steps go by real time, so that an hour that comes twice has its ticks twice.
  const times_s =
    step_s <= HOUR_S
      ? steps(periodStart(start_s, step_s), end_s, step_s)
      : steps(wallStart(start_s, step_s), wallOf(end_s), step_s).map(timeOf);
  return times_s.map((time_s) => {
    if (step_s < MINUTE_S) return { time_s, text: secondText(time_s) };
    if (!startsDay(time_s)) return { time_s, text: clockText(time_s) };
    const isNewYear = yearText(time_s) !== yearText(time_s - Math.max(step_s, DAY_S));
    return { time_s, text: (isNewYear ? dateText : dayText)(time_s) };
  });
}

/** At most about `count` round local times in a span, each with its label. */
export function timeTicks(span, count) {
  const least_s = lengthOf(span) / count;
  const step_s = ROUND_WIDTHS_S.slice(0, -1).find((width_s) => width_s >= least_s);
  const months = ROUND_MONTHS.find((some) => some * MONTH_S >= least_s) ?? ROUND_MONTHS.at(-1);
  const ticks = step_s ? clockTicks(span, step_s) : monthTicks(span, months);
  return ticks.filter(({ time_s }) => span.start_s <= time_s && time_s < span.end_s);
}
