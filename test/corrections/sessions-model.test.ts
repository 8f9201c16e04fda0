import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { repair } from '../repair/repairing.js';
import { overlayOf } from './correcting.js';
import { correctedSessions, sessionJob, sessionPipeline, shown, STYLES, type Session } from './sessions.js';

/** Set for a longer search, which also takes each kind of job into each engine. */
const ROUNDS = process.env.TRUEUP_FUZZ_ROUNDS;
const KINDS = STYLES.flatMap((style, s) => (ROUNDS ? ENGINES : [ENGINES[s % 2]]).map((engine) => ({ style, engine })));
/** Each has a story of its own, so that one audit serves many. */
const VISITORS = Array.from({ length: ROUNDS ? Number(ROUNDS) : 60 }, (_, v) => `v${v}`);

const anyStep = fc.record({
  does: fc.constantFrom('fired', 'fired', 'fired', 'late', 'late', 'lagging', 'lost', 'catchUp', 'repeat' as const),
  // Multiples of five make sessions that touch, and events at one time.
  t: fc.integer({ min: 0, max: 24 }).map((t) => 1000 + t * 5),
});
const anyTurn = fc.array(fc.array(anyStep, { maxLength: 3 }), { minLength: VISITORS.length, maxLength: VISITORS.length });

/** The visitors' events, as bits. */
function eventsIn(sessions: Session[]): Map<string, number> {
  const events = new Map<string, number>();
  for (const { v, bits } of sessions) {
    expect(bits & (events.get(v) ?? 0), `counted twice in ${shown(sessions.filter((it) => it.v === v))}`).toBe(0);
    events.set(v, bits | (events.get(v) ?? 0));
  }
  return events;
}

test.skipIf(!HAS_DATABASES).for(KINDS)(
  'corrected sessions never count an event twice or lose one, and end as the batch answer: $style into $engine',
  async ({ style, engine }) => {
    const project = await Project.onServers();
    const job = sessionJob(project, style);
    const turns = fc.sample(anyTurn, { seed: seed + STYLES.indexOf(style), numRuns: 6, unbiased: true });
    await inProcess(project.configure({ p: sessionPipeline(style, engine) }), async (trueup) => {
      async function check(): Promise<void> {
        const corrected = eventsIn(await correctedSessions(trueup));
        for (const [v, bits] of eventsIn(job.live())) expect(bits & ~(corrected.get(v) ?? 0), `lost of ${v}`).toBe(0);
      }
      const seen = { mended: 0, skipped: 0 };
      for (const [n, turn] of turns.entries()) {
        turn.forEach((steps, v) => {
          for (const { does, t } of steps) {
            if (does === 'catchUp' || does === 'repeat') job[does](VISITORS[v]);
            else job.event(VISITORS[v], t, does);
          }
        });
        await trueup.run('p');
        await check();
        // The job goes on between an audit and its repair.
        if (n % 2 === 0) expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink: 0 } });
        else {
          const { mended, skipped } = await repair(trueup, n === 3 ? { causes: ['late'] } : {});
          seen.mended += mended.job + mended.late;
          seen.skipped += skipped.length;
          await check();
        }
      }
      expect(Math.min(seen.mended, seen.skipped)).toBeGreaterThan(0);

      await trueup.audit('p');
      expect(await repair(trueup)).toMatchObject({ skipped: [] });
      const [answer, live] = [shown(job.batchAnswer()), shown(job.live())];
      expect(shown(await correctedSessions(trueup))).toEqual(answer);
      const wrong = [...answer, ...live].filter((it) => answer.includes(it) !== live.includes(it));
      expect(await overlayOf(trueup, 'p').count()).toBe(new Set(wrong.map((it) => it.replace(/ \d+$/, ''))).size);
    });
  },
);
