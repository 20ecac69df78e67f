// Says plainly how far the data can be trusted.

import { h } from "./dom.js";
import { countText, plural, shareText } from "./figures.js";
import { report, seconds, site } from "./site.js";
import { DAY_S, MINUTE_S, timeText } from "./time.js";

const QUIET_S = 10 * MINUTE_S;
const RECENT_S = 7 * DAY_S;
const NAMES_SHOWN = 5;

const notice = (kind, title, ...text) => h(`p.notice.${kind}`, {}, h("strong", {}, title), " ", text);
const noticeTime = (time) => timeText(seconds(time));
const isRecent = (time) => site.now_s - seconds(time) < RECENT_S;

const listText = (names) =>
  names.slice(0, NAMES_SHOWN).join(", ") +
  (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "");

/** Each state that is not live: its name, and what it means. */
export const STATES = {
  catching_up: ["Catching up", "Counting is behind."],
  ended: ["Ended", "The sources have ended."],
  down: ["Down", "A source or the counting has stopped."],
};

function stateNotice({ state, counted_until, last_post, inputs }) {
  if (state !== "live") {
    const [name, meaning] = STATES[state];
    const reach = counted_until
      ? `Posts are counted only up to ${noticeTime(counted_until)}.`
      : "Nothing is counted yet.";
    return notice(state === "ended" ? "info" : "warning", `${name}.`, `${meaning} ${reach}`);
  }
  const down = inputs.filter((input) => input.state === "down").map((input) => input.name);
  if (down.length) return notice("warning", "A source is down.", `Nothing comes from ${listText(down)}.`);
  if (!last_post)
    return notice("info", "No posts yet.", "If some were sent, the log says why they were left out.");
  const isQuiet = site.now_s - seconds(last_post) >= QUIET_S;
  return (
    isQuiet && notice("warning", `No new post since ${noticeTime(last_post)}.`, "The sources are quiet.")
  );
}

function lossNotice({ losses }) {
  const recent = losses.filter((loss) => isRecent(loss.until));
  if (!recent.length) return null;
  const records = recent.reduce((sum, loss) => sum + (loss.records ?? NaN), 0);
  const reasons = [...new Set(recent.map((loss) => loss.reason.replaceAll("_", " ")))].join("; ");
  const last = recent
    .map((loss) => loss.until)
    .sort()
    .at(-1);
  const lost = records ? `${countText(records)} Kafka records` : "Some posts";
  const text = `${lost} could not be read (${reasons}).`;
  return notice("warning", `Some time before ${noticeTime(last)} is incomplete.`, text);
}

function modelNotice({ models }) {
  const change = models.slice(1).at(-1);
  const text = "A step in sentiment there may be the model's, not the public's.";
  return (
    change &&
    isRecent(change.since) &&
    notice("info", `The model changed at ${noticeTime(change.since)}.`, text)
  );
}

function historyNotice({ history }) {
  if (!history || history.state === "ok") return null;
  const reach = history.until ? `Posts can be read up to ${noticeTime(history.until)}. ` : "";
  return notice("warning", `The history is ${history.state}.`, `${reach}Counting goes on. `, history.problem);
}

function recountNotice({ recounts }) {
  const progress = recounts.map(({ topic, done }) => `${topic} ${shareText(done)}`);
  return (
    progress.length > 0 &&
    notice("info", "Filling in the past.", `Counted from the history so far: ${listText(progress)}.`)
  );
}

function liveNotices(status) {
  const { unplaced, overruled, topics_error } = status;
  return [
    lossNotice(status),
    topics_error &&
      notice("warning", "The topics file was refused.", "The topics are as they were. ", topics_error),
    overruled.length > 0 &&
      notice(
        "warning",
        "A worker's topics were overruled.",
        `The store's are counted in their place: ${listText(overruled)}.`,
      ),
    historyNotice(status),
    recountNotice(status),
    unplaced > 0 &&
      notice(
        "info",
        `${plural(unplaced, "post")} had no usable date.`,
        "Each is counted at the time when it arrived.",
      ),
    modelNotice(status),
    site.table.synthetic && notice("info", "Synthetic stream.", "The demo's brands and posts are invented."),
  ];
}

/** `failure` is why the last poll got no answer, if it got none. */
export function notices(failure) {
  const age = site.status && !site.isArchive ? `What you see is from ${timeText(site.now_s)}. ` : "";
  const failed = failure && notice("warning", "Not updating.", `${failure.message} ${age}Trying again.`);
  const unread = report?.summary.unread;
  if (!site.status || site.isArchive)
    return [failed, unread && notice("warning", "Not all of the input could be read.", unread)];
  return [failed || stateNotice(site.status), liveNotices(site.status)];
}
