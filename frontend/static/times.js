// Converts the server's UTC timestamps to the browser's time zone.

const locale = { en: "en-GB", de: "de-DE" }[document.documentElement.lang];
const format = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });

export function localizeTimes(page) {
  for (const time of page.querySelectorAll("time[datetime*=T]"))
    time.textContent = format.format(new Date(time.dateTime));
  return page;
}
