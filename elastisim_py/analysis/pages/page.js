// Unpacks what payload.py packed, draws the charts, and saves them.

async function unzip(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const { readable, writable } = new DecompressionStream("gzip");
  const writer = writable.getWriter();
  writer.write(bytes);
  writer.close();
  // Read piece by piece: through a Response, headless Chromium's screenshots can hang.
  const [reader, parts] = [readable.getReader(), []];
  for (let part; (part = (await reader.read()).value); ) parts.push(part);
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let filled = 0;
  for (const part of parts) {
    whole.set(part, filled);
    filled += part.length;
  }
  return whole;
}

async function unpack(element) {
  const bytes = await unzip(element);
  let at = bytes.indexOf(10);
  const chart = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));
  for (const column of chart.columns) {
    const isNew = bytes.subarray(at, (at += Math.ceil(chart.rows / 8)));
    const ordered = new Uint8Array(8 * column.changes);
    for (let byte = 0; byte < 8; byte++) {
      for (let i = byte; i < ordered.length; i += 8) ordered[i] = bytes[at++];
    }
    const changes = new Float64Array(ordered.buffer);
    const values = (column.values = new Float64Array(chart.rows));
    for (let row = 0, change = -1; row < values.length; row++) {
      values[row] = changes[(change += (isNew[row >> 3] >> (row & 7)) & 1)];
    }
  }
  return chart;
}

// The rule of `text_cell` in formats/tables.py: no spreadsheet may run a name as a formula.
function textCell(text) {
  if (/^'*[=+\-@\t\r]/.test(text)) text = "'" + text;
  return /[,"\n\r]/.test(text) ? '"' + text.replaceAll('"', '""') + '"' : text;
}

function asCsv({ columns, rows }) {
  const cells = columns.map((column) => column.texts?.map(textCell));
  const lines = [columns.map((column) => textCell(column.name)).join(",")];
  for (let row = 0; row < rows; row++) {
    const cell = ({ values }, i) =>
      Number.isNaN(values[row]) ? "" : (cells[i]?.[values[row]] ?? values[row]);
    lines.push(columns.map(cell).join(","));
  }
  return lines.join("\n") + "\n";
}

async function asSvg(plot, timeline) {
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  const svg = await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, ...size });
  return timeline ? svg.replace(/<svg[^>]*>/, (opening) => opening + timeline.asSvg()) : svg;
}

function save(title, kind, text) {
  const link = document.createElement("a");
  const name = title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 80) ?? "chart";
  link.download = `${name}.${kind}`;
  link.href = URL.createObjectURL(
    new Blob([text], { type: kind === "svg" ? "image/svg+xml" : "text/csv" }),
  );
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

const clocks = new Map();

function zoomTogether(plot, clock) {
  if (!clocks.has(clock)) clocks.set(clock, []);
  clocks.get(clock).push(plot);
  plot.on("plotly_relayout", () => {
    const range = plot.layout.xaxis.range;
    for (const other of clocks.get(clock)) {
      if (String(other.layout.xaxis.range) === String(range)) continue;
      // `update` sends no relayout event, which would come back here.
      Plotly.update(other, {}, { "xaxis.range": [...range] });
    }
  });
}

async function draw(figure) {
  const chart = await unpack(figure.querySelector("script"));
  const plot = figure.querySelector(".plot");
  delete chart.layout.height;
  await Plotly.newPlot(plot, chart.data, chart.layout, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
    doubleClick: "reset",
    showTips: false,
  });
  const timeline = chart.timeline && new Timeline(plot, chart);
  if (figure.dataset.clock) zoomTogether(plot, figure.dataset.clock);
  const title = figure.querySelector("h3").textContent;
  for (const button of figure.querySelectorAll("[data-save]")) {
    const kind = button.dataset.save;
    button.onclick = async () =>
      save(title, kind, kind === "svg" ? await asSvg(plot, timeline) : asCsv(chart));
  }
}

(async () => {
  const library = document.createElement("script");
  library.textContent = new TextDecoder().decode(await unzip(document.getElementById("plotly")));
  document.head.append(library);
  for (const figure of document.querySelectorAll("figure")) {
    await draw(figure).catch(reportError);
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  document.body.dataset.drawn = "true";
})();
