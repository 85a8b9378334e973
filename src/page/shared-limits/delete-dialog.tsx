import { Confirm, Dialog } from '../ui/dialog';
import { type SharedLimit, sharedLimitsApi } from './api';
import { Members } from './members';

interface DeleteDialogProps {
  limit: SharedLimit;
  onDeleted: () => Promise<void>;
  onClose: () => void;
}

export function DeleteDialog({ limit: { name, status }, onDeleted, onClose }: DeleteDialogProps) {
  const steps = status.members.filter(({ workflow_id }) => workflow_id);
  if (steps.length > 0) {
    return (
      <Dialog title={`${name} is in use`} onClose={onClose}>
        <p>To delete it, first open each of these steps, and give it another shared limit or a rate of its own.</p>
        <Members members={steps} />
      </Dialog>
    );
  }
  const question = {
    title: `Delete ${name}?`,
    consequence: 'Its rules and its counts are forgotten, and programs that wait for it get an error.',
    verb: 'Delete shared limit',
    act: () => sharedLimitsApi.remove(name).then(onDeleted),
  };
  return <Confirm question={question} onClose={onClose} />;
}
