// Says plainly how far the data can be trusted.

import { h } from "./dom.js";
import { countText } from "./figures.js";
import { report, seconds } from "./source.js";
import { DAY_S, MINUTE_S, ZONE, exactClockText, spanText, timeText } from "./time.js";

const QUIET_S = 10 * MINUTE_S;
const RECENT_S = 7 * DAY_S;

const notice = (kind, title, text) => h(`p.notice.${kind}`, {}, h("strong", {}, title), " ", text);
const noticeTime = (time) => timeText(seconds(time));

export function freshness(status, failure) {
  const zone = h("span.zone", {}, `Times in ${ZONE}`);
  if (report) {
    const span = { start_s: seconds(status.complete_since), end_s: seconds(status.now) };
    return [zone, h("span.state", {}, "Report", status.complete_since && ` · ${spanText(span)}`)];
  }
  if (failure) return [zone, h("span.state.failed", {}, "Not updating")];
  if (status.stale) return [zone, h("span.state.failed", {}, "Stale")];
  return [zone, h("span.state.live", {}, `Live · ${exactClockText(seconds(status.now))}`)];
}

function ageNotice(status, failure) {
  if (failure) {
    const age = status ? `What you see is from ${noticeTime(status.now)}. ` : "";
    return notice("warning", "Not updating.", `${failure} ${age}Trying again.`);
  }
  if (status.stale) {
    const reach = status.counted_until
      ? `Posts are counted only up to ${noticeTime(status.counted_until)}`
      : "Nothing is counted yet";
    return notice("warning", "The data is stale.", `${reach}: counting is behind or has stopped.`);
  }
  if (!status.last_post) {
    return notice("info", "No posts yet.", "If some were sent, the log says why they were left out.");
  }
  if (seconds(status.now) - seconds(status.last_post) < QUIET_S) return null;
  return notice(
    "warning",
    `No new post since ${noticeTime(status.last_post)}.`,
    "The sources are quiet or have stopped.",
  );
}

function lossNotice({ losses, complete_since }) {
  const records = losses.reduce((sum, loss) => sum + (loss.records ?? NaN), 0);
  const reasons = [...new Set(losses.map((loss) => loss.reason.replaceAll("_", " ")))].join("; ");
  const text = `${records ? countText(records) : "Some"} Kafka records could not be read (${reasons}).`;
  return notice("warning", `Counts before ${noticeTime(complete_since)} are incomplete.`, text);
}

export function notices(overview, failure) {
  if (report) {
    const { unread } = report.summary;
    return [unread && notice("warning", "Not all of the input could be read.", unread)];
  }
  if (!overview) return ageNotice(null, failure);
  const { status, synthetic } = overview;
  const change = status.models.slice(1).at(-1);
  const isRecent = (time) => seconds(status.now) - seconds(time) < RECENT_S;
  return [
    ageNotice(status, failure),
    status.losses.some((loss) => isRecent(loss.until)) && lossNotice(status),
    change &&
      isRecent(change.since) &&
      notice(
        "info",
        `The model changed at ${noticeTime(change.since)}.`,
        "A step in sentiment there may be the model's, not the public's.",
      ),
    synthetic && notice("info", "Synthetic stream.", "The demo's brands and posts are invented."),
  ];
}
