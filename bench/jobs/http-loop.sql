-- step=ids
-- target=temp
--  tableName=ids
select range as id from range(1000);

-- step=requests
-- source=http
--  connectionName=service
--  url=/items/${id}
-- target=csv
--  filePath=items.csv
-- loopOver=ids
select ${id} as asked, id from input;
