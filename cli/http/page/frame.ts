/** The document around every view, and the headers that keep it from loading or running anything. */
import { createHash } from 'node:crypto';
import type { Answer } from '../server.js';
import type { Access } from './access.js';
import { clock } from './marks.js';
import { htmlOf, markup, type Content } from './markup.js';
import { banner, type Headline } from './pipelines.js';
import { STYLE } from './style.js';
import { linkTo, type View } from './view.js';

const REFRESH_SECONDS = 10;
const STYLE_HASH = createHash('sha256').update(htmlOf(STYLE)).digest('base64');
const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
};
const CHALLENGE = { 'www-authenticate': 'Basic realm="trueup: http.token is the password, with any user name"' };

export interface Sheet {
  readonly status?: number;
  readonly headline: Headline;
  readonly content?: Content;
  /** What it is about cannot change, so it is not reloaded under its reader. */
  readonly isFinal?: boolean;
}

function notice(access: Access, view: View): Content {
  if (access === 'granted') return false;
  const how =
    access === 'no token set'
      ? markup`To see them from here, set <code>http: { token: \${TRUEUP_TOKEN} }</code> to a secret such as
<code>openssl rand -hex 16</code> prints, and restart the worker.`
      : markup`${access === 'wrong token' && 'That was not the token. '}<a href="${linkTo({ ...view, login: true })}">Sign in</a>
with <code>http.token</code> as the password, and any user name.`;
  return markup`<p class="notice"><b>Row values are withheld.</b> ${how}</p>`;
}

export function frame({ status, headline, content, isFinal }: Sheet, { login, ...view }: View, access: Access): Answer {
  const isChallenge = access === 'wrong token' || (access === 'no token given' && login);
  // A reload would ask for the token again.
  const isLive = !view.paused && !isFinal && !isChallenge;
  const toggle = linkTo({ ...view, paused: isLive || undefined });
  const refresh = isLive
    ? markup`Refreshes every ${REFRESH_SECONDS} s. <a href="${toggle}">Pause</a>`
    : markup`<b>Not refreshing.</b> <a href="${toggle}">${isFinal ? 'Reload' : 'Resume'}</a>`;
  const document = markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
${isLive && markup`<meta http-equiv="refresh" content="${REFRESH_SECONDS}">`}
<title>${headline.title} · trueup</title><style>${STYLE}</style></head><body>
<header class="top"><nav><a class="name" href="./">trueup</a>${view.pipeline !== undefined && markup` <a href="./">All pipelines</a>`}</nav>
<p>As of ${clock(new Date().toISOString())}. <span>${refresh}</span></p></header>
<main>${banner(headline)}${notice(access, view)}${content}</main></body></html>
`;
  return { status: isChallenge ? 401 : status, headers: { ...HEADERS, ...(isChallenge && CHALLENGE) }, body: htmlOf(document) };
}
