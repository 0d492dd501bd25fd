// A choice that the server needs in order to render a page, kept for a year.
export function savePreference(name, value) {
  const secure = location.protocol === "https:" ? "; secure" : "";
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=${365 * 86400}; samesite=lax${secure}`;
}

export function hasPreference(name, value) {
  return document.cookie.split("; ").includes(`${name}=${encodeURIComponent(value)}`);
}
