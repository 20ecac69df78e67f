// Where the data comes from: the JSON API, or the report that is embedded in the page.

const EXAMPLES_SHOWN = 20;
const MOST_POINTS = 200;
const FEWEST_POINTS = 30;
const POSTS_A_POINT = 40;
const TIMEOUT_MS = 20_000;

/** Null on the live page. */
export const report = JSON.parse(document.getElementById("report").textContent);

export const seconds = (isoTime) => (isoTime ? Date.parse(isoTime) / 1000 : null);
export const isoTime = (time_s) => new Date(time_s * 1000).toISOString().replace(/\.\d+/, "");

/** The server gave no answer, or said why it has none. */
export class Unavailable extends Error {}

async function ask(path, parameters) {
  let reply, answer;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    reply = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { signal });
    answer = await reply.json();
  } catch {
    throw new Unavailable("The server cannot be reached.");
  }
  if (!reply.ok) throw new Unavailable(`The server says: ${answer.detail}.`);
  return answer;
}

/** Points as one record a bucket. A local day is not always `every_s` long, so each ends at the next. */
export function bucketsOf(points, every_s) {
  return points.start_s.map((start_s, index) => ({
    ...Object.fromEntries(Object.entries(points).map(([field, values]) => [field, values[index]])),
    end_s: points.start_s[index + 1] ?? start_s + every_s,
  }));
}

export const postsIn = ({ buckets }) => buckets.reduce((sum, bucket) => sum + bucket.posts, 0);
export const overlap = (a, b) => a.start_s < b.end_s && b.start_s < a.end_s;

function cutSeries({ topic, every_s, points, languages }, span) {
  const cut = (all) => bucketsOf(all, every_s).filter((bucket) => overlap(bucket, span));
  const byLanguage = Object.entries(languages).map(([lang, all]) => ({ lang, buckets: cut(all) }));
  return { topic, every_s, buckets: cut(points), languages: byLanguage };
}

const wholeSeconds = (span) => ({ start_s: Math.floor(span.start_s), end_s: Math.ceil(span.end_s) });

const apiSource = {
  overview: () => ask("overview"),
  async series([first, ...others], span) {
    const askFor = async (topic, points) =>
      cutSeries(await ask("series", { topic, points, ...wholeSeconds(span) }), span);
    const fine = await askFor(first, MOST_POINTS);
    // A quiet topic gets wider buckets, so that its line is more than noise.
    const points = Math.min(MOST_POINTS, Math.max(FEWEST_POINTS, Math.floor(postsIn(fine) / POSTS_A_POINT)));
    const main = points === MOST_POINTS ? fine : askFor(first, points);
    return Promise.all([main, ...others.map((topic) => askFor(topic, points))]);
  },
  examples: (topic, span) => ask("examples", { topic, ...wholeSeconds(span), limit: EXAMPLES_SHOWN }),
};

const reportSource = {
  overview: async () => ({ ...report.summary, topics: report.topics }),
  series: async (topics, span) => topics.map((topic) => cutSeries(report.series[topic], span)),
  async examples(topic, { start_s, end_s }) {
    const posts = report.examples[topic]
      .filter((post) => seconds(post.time) >= start_s && seconds(post.time) < end_s)
      .sort((a, b) => seconds(b.time) - seconds(a.time));
    const count = Math.min(posts.length, EXAMPLES_SHOWN);
    return Array.from({ length: count }, (_, turn) => posts[Math.floor((turn * posts.length) / count)]);
  },
};

/** `series` takes several topics, and gives them buckets of one width. */
export const source = report ? reportSource : apiSource;
