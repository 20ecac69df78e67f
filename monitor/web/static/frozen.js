// Answers the page's questions from what a report holds, in the shapes of the JSON API.

import { MOOD_FIELDS, gapsIn, moodOf, spanOf, widened } from "./buckets.js";
import { hasWords, isThin } from "./figures.js";
import { report, rowsOf, seconds } from "./site.js";
import { DAY_S, lengthOf, overlap } from "./time.js";

const isWhole = (span) => span.start_s === undefined;
const columnsOf = (rows, names) =>
  Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
const bucketsIn = (points, span) => rowsOf(points).filter((bucket) => isWhole(span) || overlap(bucket, span));
const topicBuckets = (topic, span) => bucketsIn(report.series[topic].points, span);

function table() {
  const { status } = report.summary;
  const all = shifts({});
  const rows = report.topics.map((topic) => ({ ...topic, ...topic.windows.all }));
  const topics = columnsOf(rows, ["name", "query", ...MOOD_FIELDS]);
  return { status, about: report.about, window: "all", topics, shifts: all, shifts_total: all.length };
}

function series({ topic, ...span }) {
  const whole = report.series[topic];
  const cut = (points) => columnsOf(bucketsIn(points, span), Object.keys(points));
  const languages = Object.entries(whole.languages).map(([lang, points]) => [lang, cut(points)]);
  return { ...whole, points: cut(whole.points), languages: Object.fromEntries(languages) };
}

function period(topic, asked) {
  const buckets = topicBuckets(topic, asked);
  if (!buckets.length) return { span: asked, mood: null };
  const partial = !isWhole(asked) && gapsIn(asked, buckets).length > 0;
  return { span: spanOf(buckets), mood: moodOf(buckets), partial };
}

function figures({ topic, ...asked }) {
  const now = period(topic, asked);
  const { start_s } = now.span;
  return { ...now, before: period(topic, { start_s: start_s - lengthOf(now.span), end_s: start_s }) };
}

/** A thin day is the worst only if there is no fuller one. */
function worstDay(topic, span) {
  const days = report.series[topic].every_s <= DAY_S ? widened(topicBuckets(topic, span), DAY_S) : [];
  const [worst] = days
    .filter((day) => day.net !== null)
    .sort((a, b) => isThin(a) - isThin(b) || a.net - b.net);
  return worst && { ...spanOf([worst]), mood: worst };
}

/** None unless the report has the complaints of all the compared topics. */
function complaintsOf(topic, names) {
  const held = report.complaints.map((each) => each.topic);
  if (!names.every((name) => held.includes(name))) return [];
  const { entries, by_rivals } = report.complaints[held.indexOf(topic)];
  const rivals = held.flatMap((name, place) => (name !== topic && names.includes(name) ? [place] : []));
  return (by_rivals[rivals.join()] ?? []).map((place) => entries[place]);
}

function compare({ topic: names, ...span }) {
  const periods = names.map((name) => period(name, span));
  const posts = periods.reduce((sum, { mood }) => sum + (mood?.posts ?? 0), 0);
  const topics = names.map((topic, index) => {
    const { mood } = periods[index];
    const complaints = isWhole(span) ? complaintsOf(topic, names) : [];
    const share = posts && mood ? mood.posts / posts : null;
    return { topic, mood, share, worst_day: worstDay(topic, span), complaints, split: [] };
  });
  return { span: periods[0].span, topics };
}

const SORT_VALUES = {
  time: (post) => seconds(post.time),
  score: (post) => post.score,
  engagement: (post) => post.engagement,
};

/** A report cannot run queries, so `q` is plain words here. */
function posts({ topic, q, field, sort, limit, cursor = 0, ...selection }) {
  const value = SORT_VALUES[sort.replace("-", "")];
  const sign = sort.startsWith("-") ? -1 : 1;
  const isInSpan = (time_s) =>
    isWhole(selection) || (selection.start_s <= time_s && time_s < selection.end_s);
  const hasField = (post) =>
    !field || Object.entries(post.fields ?? {}).some((pair) => pair.join(":") === field);
  const hasTyped = hasWords(q);
  const found = report.examples[topic]
    .filter((post) => isInSpan(seconds(post.time) ?? NaN) && hasTyped(post.text) && hasField(post))
    .filter((post) =>
      ["label", "lang", "source", "author"].every((name) => (selection[name] ?? post[name]) === post[name]),
    )
    .sort((a, b) => (value(a) === null) - (value(b) === null) || sign * (value(a) - value(b)));
  const end = cursor + limit;
  return {
    total: found.length,
    posts: found.slice(cursor, end),
    next: end < found.length ? end : null,
    sampled: true,
  };
}

function shifts({ topic, ...span }) {
  const { shifts, floods, status } = report.summary;
  const isInSpan = ({ start, end }) =>
    overlap({ start_s: seconds(start), end_s: seconds(end ?? status.now) }, span);
  return [...shifts, ...floods].filter(
    (shift) => (topic ?? shift.topic) === shift.topic && (isWhole(span) || isInSpan(shift)),
  );
}

function topics({ name }) {
  const named = report.topics.filter((topic) => name.includes(topic.name));
  return named.map((topic) => ({ ...topic, trend: topic.trend ?? report.series[topic.name].points }));
}

const breakdown = ({ topic }) => report.breakdowns[topic];

const ANSWERS = { table, topics, shifts, series, figures, compare, posts, breakdown };

export const frozenAnswer = (path, parameters) => ANSWERS[path](parameters);
