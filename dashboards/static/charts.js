// Draws each .chart from its data-chart attribute (see rca/server/web/charts.py). Colours come from the page's legend.

// Plotly reads a subset of HTML in its labels.
const asText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

async function draw(frame) {
  const chart = JSON.parse(frame.dataset.chart);
  const style = getComputedStyle(frame);
  const card = getComputedStyle(frame.parentElement);
  const swatches = frame.parentElement.querySelectorAll(".legend i");
  const traces = chart.series.map((series, index) => {
    const color = getComputedStyle(swatches[index]).color;
    const shape = chart.lines
      ? { type: "scatter", mode: "lines+markers", connectgaps: true, line: { color, width: 1.5 }, marker: { size: 3 } }
      : { type: "bar", marker: { color } };
    return { ...shape, name: asText(series.name), x: chart.x, y: series.y, hovertemplate: `%{y:,}${chart.unit}` };
  });
  const totals = chart.x.map((_, index) => chart.series.reduce((sum, { y }) => sum + y[index], 0));
  const tallest = Math.max(...totals);
  // There is no half a call.
  const dtick = !chart.lines && tallest < 4 ? 1 : undefined;
  const layout = {
    barmode: "stack", bargap: 0.18, showlegend: false, hovermode: "x unified", dragmode: "zoom",
    margin: { l: 24, r: 8, t: 8 + 14 * Math.min(chart.markers.length, 3), b: 36 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: style.fontFamily, size: 11, color: style.color },
    hoverlabel: { bgcolor: card.backgroundColor, bordercolor: style.borderTopColor, font: { color: card.color } },
    xaxis: {
      type: "date", range: chart.range, showgrid: false, linecolor: style.borderTopColor, nticks: 7, tickangle: 0,
      hoverformat: "%Y-%m-%d %H:%M", spikethickness: 1, spikecolor: style.color,
      tickformatstops: [
        { dtickrange: [null, 59999], value: "%H:%M:%S" },
        { dtickrange: [60000, 86399999], value: "%H:%M\n%m-%d" },
        { dtickrange: [86400000, null], value: "%m-%d\n%Y" },
      ],
    },
    yaxis: { fixedrange: true, gridcolor: style.borderTopColor, zeroline: false, rangemode: "tozero", nticks: 5, automargin: true, dtick },
    shapes: chart.markers.map(({ x }) => ({
      type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: card.color, width: 1, dash: "dot" },
    })),
    annotations: chart.markers.map(({ x, name }, index) => ({
      x, text: asText(name), yref: "paper", y: 1, yanchor: "bottom", yshift: 14 * (index % 3), showarrow: false,
      xanchor: x > chart.x[chart.x.length >> 1] ? "right" : "left", font: { color: card.color },
    })),
  };
  const plot = await Plotly.newPlot(frame.firstElementChild, traces, layout, {
    displayModeBar: false, responsive: true, doubleClick: false, showTips: false, showAxisDragHandles: false,
  });
  const within = (index) => Math.max(0, Math.min(index, chart.x.length - 1));
  function visit(href, first, last) {
    const url = new URL(href, location);
    url.searchParams.set("from", chart.edges[within(first)]);
    url.searchParams.set("to", chart.edges[within(last) + 1]);
    location.assign(url);
  }
  plot.on("plotly_click", ({ points: [{ pointIndex }] }) => visit(chart.calls, pointIndex, pointIndex));
  plot.on("plotly_relayout", (change) => {
    const [start, end] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    const chosen = chart.x.flatMap((x, index) => (x >= start && x <= end ? [index] : []));
    if (chosen.length) visit(chart.zoom, chosen[0], chosen.at(-1));
  });

  // The keyboard starts at the tallest bar.
  let at = totals.indexOf(tallest);
  function point(index) {
    at = within(index);
    const values = chart.series.map(({ name, y }) => `${name} ${y[at] ?? "–"}${chart.unit}`);
    Object.assign(frame, { ariaValueMax: chart.x.length - 1, ariaValueNow: at, ariaValueText: [chart.x[at], ...values].join(", ") });
    Plotly.Fx.hover(plot, { xval: Date.parse(`${chart.x[at]}Z`) });
  }
  const reach = chart.x.length >> 3;
  const keys = {
    ArrowLeft: () => point(at - 1), ArrowRight: () => point(at + 1), Home: () => point(0), End: () => point(Infinity),
    Enter: () => visit(chart.calls, at, at), "+": () => visit(chart.zoom, at - reach, at + reach),
  };
  frame.onfocus = () => frame.matches(":focus-visible") && point(at);
  frame.onblur = () => Plotly.Fx.unhover(plot);
  frame.onkeydown = (event) => {
    if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}

const drawAll = () => document.querySelectorAll(".chart").forEach(draw);
document.addEventListener("themechange", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
