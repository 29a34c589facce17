package ack

// Room is how many records the delivery has memory for.
func (d *Delivery) Room() int { return cap(d.slots) }
