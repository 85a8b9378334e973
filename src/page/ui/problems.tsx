export function Problems({ problems }: { problems: { message: string }[] }) {
  if (problems.length === 1) return <p>{problems[0]!.message}</p>;
  return (
    <ul class="points">
      {problems.map(({ message }) => (
        <li>{message}</li>
      ))}
    </ul>
  );
}
