-- job=orders

-- Run with ETL_CONN_API set to the API's base URL.

-- step=1
-- source=transformation
--  className=com.example.LoopHttpTransformer
--  methodName=transform
--  transformerType=dynamic_object
--  connectionName=api
--  items=north, south & east
--  splitBy=,\s*
--  varName=shop
--  url=/items?shop={shop}&page={page}
--  jsonPath=$.data[*]
-- target=csv
--  filePath=out/orders.csv
