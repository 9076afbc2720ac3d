package flowfile

// Mapping makes the record of one DataBroker sink from a JSON event, filters
// it, checks it and shapes the event for the sink, which is its only Next.
type Mapping struct {
	// Metadata describes the fields of the input.
	Metadata []Field
	// Fields are those of the record. Without any, the event passes as it is.
	Fields []Field
	// Filter is a Ruby condition.
	Filter Code
	// Key and Target are Ruby templates for those parts of the event.
	Key, Target Code
	// TargetIsPath forbids interpolated values that could lead to another folder.
	TargetIsPath bool
	// Body, if set, is the text of the event's body, with %{*} for the record.
	Body string
	// Binds says that the sink needs the event's Fields.
	Binds bool
}

// Field is an entry of metadata or of a mapping.
type Field struct {
	Name, Source string
	// Type is as DataBroker spells it, in lower case, such as long or string[].
	Type string
	// Seconds says that a timestamp counts seconds, not milliseconds.
	Seconds bool
	Tags    []string
	// Default is a JSON value, and DefaultFrom the name of another field. At most one is set.
	Default     []byte
	DefaultFrom string
}
