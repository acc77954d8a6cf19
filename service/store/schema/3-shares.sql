-- So that each sensor's oldest connections can go without reading the others'.
CREATE INDEX connections_by_sensor ON connections (sensor);
