import { InvalidArgumentError, Option, type Command } from 'commander';
import { UTF_8 } from '../../files/encodings';
import { addSecretsOption, addStoreOptions } from '../options';

const HELP = `
A workflow file:
  {"name": "Contacts to the CRM", "steps": [
    {"action_id": "rate_limiter", "inputs": {"requests": "10", "per": "second"}},
    {"action_id": "http_api_call", "inputs": {
      "method": "POST", "endpoint": "https://crm.example.com/contacts",
      "headers": [{"name": "Authorization", "value": "Bearer {{secret.TOKEN}}"}],
      "body": [{"name": "company", "value": "{{input.company_name}}"}]}}]}

For "requests", type the API's own number.
{{input.company_name}} is the column "Company Name". {{secret.TOKEN}} is the
file TOKEN in --secrets-dir, or else the variable ROWGATE_SECRET_TOKEN.

To keep to one limit with other runs and a server, declare it beside "steps" as
  "shared_limits": {"crm": {"rules": [{"max": 100, "per": "10s"}]}}
and give rate_limiter the input "shared_limit": "crm".

A run is known by the workflow's name and the rows file's content. Stop it at
any time: the same command goes on where it was, and once the run is finished
only prints the results. An edited rows file is a new run. If it has rows of an
earlier file, it needs --only-new or --send-all.

With "unique_by": "<column>", all files of one name make one run. It sends the
rows whose value there is new, and failed rows whose line you have mended.

Examples:
  rowgate run workflow.json contacts.csv --dry-run
  rowgate run workflow.json contacts.csv --output results.csv
  rowgate run workflow.json contacts.csv --retry-failed > results.csv

Exit codes:
  0         every row is through
  1         a row failed, the limiter paused itself, or something else ended it
  2         bad input; nothing was sent
  130, 143  stopped by Ctrl-C or SIGTERM`;

function readEncoding(name: string): string {
  try {
    return new TextDecoder(name).encoding;
  } catch {
    throw new InvalidArgumentError('Name an encoding such as utf-8, windows-1252, utf-16le or shift_jis.');
  }
}

export function addRunCommand(program: Command): Command {
  const command = program
    .command('run')
    .summary('send a file of rows through a chain of steps')
    .description(
      'Sends a file of rows through a chain of steps. Progress goes to standard error and results to standard output.',
    )
    .argument('<workflow>', 'a JSON file with a name and steps')
    .argument('<rows>', 'a CSV, TSV, .xlsx, JSON or JSON Lines file')
    .option('--encoding <name>', "the rows file's encoding, such as windows-1252", readEncoding, UTF_8)
    .option('--sheet <name>', 'the sheet to read, if several in the workbook have rows')
    .option('--output <file>', 'write the results to a file that a spreadsheet opens')
    .option('--dry-run', "print the next row's requests and the forecast; send nothing")
    .addOption(new Option('--format <format>', 'how to print the results').choices(['csv', 'jsonl']).default('csv'))
    .option('--only-new', 'leave out the rows that an earlier file of this name had')
    .addOption(new Option('--send-all', 'send those rows too').conflicts('onlyNew'))
    .option('--retry-failed', 'send failed rows again, except those whose call may have taken effect')
    .addOption(new Option('--retry-unknown', 'as --retry-failed, and send those too').implies({ retryFailed: true }))
    .addOption(
      new Option('--restart', 'forget this run and send every row again').conflicts(['retryFailed', 'retryUnknown']),
    );

  return addSecretsOption(addStoreOptions(command)).addHelpText('after', HELP);
}
