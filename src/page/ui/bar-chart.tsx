import { count } from '../format';

export interface Bar {
  label: string;
  /** One for each series. */
  values: number[];
}

interface BarChartProps {
  title: string;
  series: string[];
  bars: Bar[];
  limit?: { value: number; label: string };
}

const MOST_AXIS_LABELS = 4;

/** Plain elements rather than SVG, so the chart fills any width while its text keeps its size. */
export function BarChart({ title, series, bars, limit }: BarChartProps) {
  const top = Math.max(1, limit?.value ?? 0, ...bars.flatMap((bar) => bar.values));
  const share = (value: number) => `${(value / top) * 100}%`;
  const describe = (bar: Bar) =>
    `${bar.label}: ${bar.values.map((value, index) => `${count(value)} ${series[index]}`).join(', ')}`;
  const labelEvery = Math.ceil(bars.length / MOST_AXIS_LABELS);
  return (
    <figure class="chart" aria-label={title}>
      <figcaption class="line">
        <span class="grow">{title}</span>
        {series.map((name, index) => (
          <span class={`legend series-${index}`}>{name}</span>
        ))}
        {limit && <span class="legend limit">{limit.label}</span>}
      </figcaption>
      <div class="plot">
        <div class="scale" aria-hidden="true">
          <span>{count(top)}</span>
          <span>0</span>
        </div>
        <div class="bars">
          {bars.map((bar, barIndex) => (
            <div class="bar-group" role="img" aria-label={describe(bar)} title={describe(bar)}>
              {bar.values.map((value, index) => (
                <i class={`series-${index}`} style={{ height: share(value) }} />
              ))}
              {barIndex % labelEvery === 0 && <span>{bar.label}</span>}
            </div>
          ))}
          {limit && <div class="limit-line" style={{ bottom: share(limit.value) }} />}
        </div>
      </div>
    </figure>
  );
}
