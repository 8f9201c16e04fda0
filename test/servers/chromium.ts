import type { Browser } from 'playwright-core';
import { findOnPath } from './programs.js';

export const CHROMIUM = findOnPath('chromium') ?? findOnPath('chromium-browser');

/** Playwright's own flags turn off the background traffic and the sandbox. */
export async function startChromium(): Promise<Browser> {
  const { chromium } = await import('playwright-core');
  return chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu', '--disable-quic'] });
}
