package transformers

import "github.com/etl-run/etl/datasource/http"

// httpTransformer is source=http as a workflow= file has it, in either kind of file.
var httpTransformer = http.Text
