export interface Linked<Item> {
  previous?: Item;
  next?: Item;
}

/** Items carry their own links, so one leaves from anywhere in a long list at no cost. */
export class LinkedList<Item extends Linked<Item>> {
  first?: Item;
  last?: Item;
  size = 0;

  /** Without `next`, at the end. */
  insert(item: Item, next?: Item): void {
    item.previous = next ? next.previous : this.last;
    item.next = next;
    if (item.previous) item.previous.next = item;
    else this.first = item;
    if (next) next.previous = item;
    else this.last = item;
    this.size++;
  }

  remove(item: Item): void {
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = item.next = undefined;
    this.size--;
  }
}
